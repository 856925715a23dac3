# @package _global_
defaults:
  - override /head: end_to_end_started

name: timit_cv_learned
title: Place of /p t k/ with a learned filter bank and bases
tokens: {train_on_all: true}
