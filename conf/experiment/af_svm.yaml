# @package _global_
defaults:
  - override /features: mfcc
  - override /head: svm

name: af_svm
title: Articulatory features by kernel SVMs
kind: frames
protocol: {folds: 4, development: score}
