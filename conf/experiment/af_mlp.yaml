# @package _global_
defaults:
  - override /features: mfcc
  - override /head: mlp

name: af_mlp
title: Articulatory features by MLPs
kind: frames
protocol: {folds: 4, development: score}
