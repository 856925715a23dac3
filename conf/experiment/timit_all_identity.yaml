# @package _global_
defaults:
  - override /features: surfaces_duration

name: timit_all_identity
title: Identity of all six stops in any context
tokens: {context: any, voiced: true, classes: identity, interval: cv-full-bt20}
protocol: {development: score}
