# @package _global_
defaults:
  - override /features: patches

name: timit_patches
title: Identity of six stops from localised patch DCTs
tokens: {context: any, voiced: true, classes: identity, interval: release-30-30}
protocol: {development: score}
