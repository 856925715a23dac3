# @package _global_
defaults:
  - override /features: surfaces_duration

name: timit_all_place
title: Place of all six stops in any context
tokens: {context: any, voiced: true, interval: cv-full-bt20}
protocol: {development: score}
