# @package _global_
name: timit_vc
title: Place of /p t k/ from the transition out of the vowel
tokens: {context: vc, interval: vc-tv}
