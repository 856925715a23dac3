# @package _global_
defaults:
  - override /features: encoder
  - override /head: linear

name: timit_cv_encoder
title: Place of /p t k/ from a pretrained encoder
system: encoder
tokens: {interval: clip-100-150, train_on_all: true}
