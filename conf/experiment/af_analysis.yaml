# @package _global_
defaults:
  - /head@rival: mlp
  - override /features: mfcc
  - override /head: svm

name: af_analysis
title: Studies of the articulatory features
kind: frame_studies
protocol: {folds: 4, development: score}
