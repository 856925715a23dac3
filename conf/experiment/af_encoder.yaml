# @package _global_
defaults:
  - override /features: encoders_mfcc
  - override /head: search_frames

name: af_encoder
title: Articulatory features from a pretrained encoder
kind: frames
system: encoder
protocol: {folds: 4, development: score}
