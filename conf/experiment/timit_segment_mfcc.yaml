# @package _global_
defaults:
  - override /features: segment_mfcc

name: timit_segment_mfcc
title: Identity of six stops from MFCCs averaged over five sub-segments
tokens: {context: any, voiced: true, classes: identity, interval: release-30-30}
protocol: {development: score}
