# @package _global_
name: timit_diphthongs
title: The three diphthongs
tokens: {context: diphthongs, interval: phone}
protocol: {development: score}
