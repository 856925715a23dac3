# @package _global_
name: timit_analysis
title: Studies of the surface features
kind: stop_studies
protocol: {folds: 4}
