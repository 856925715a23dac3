# @package _global_
defaults:
  - override /head: gmm_priors

name: timit_diphthongs
title: The three diphthongs
tokens: {context: diphthongs, interval: phone}
protocol: {development: score}
