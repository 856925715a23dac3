# @package _global_
defaults:
  - override /features: mfcc
  - override /head: hinge

name: af_hinge
title: Articulatory features by a hinge-loss head
kind: frames
protocol: {folds: 4, development: score}
