# @package _global_
defaults:
  - override /features: encoder_mfcc
  - override /head: mlp_encoder

name: af_encoder
title: Articulatory features from a pretrained encoder
kind: frames
system: encoder
protocol: {folds: 4, development: score}
