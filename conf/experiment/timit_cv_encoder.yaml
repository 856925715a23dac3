# @package _global_
defaults:
  - override /features: whisper
  - override /head: search

name: timit_cv_encoder
title: Place of /p t k/ from a pretrained encoder
system: encoder
tokens: {interval: clip-100-200, train_on_all: true}
