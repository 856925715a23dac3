# @package _global_
name: timit_cv_tv
title: Place of /p t k/ from the transition into the vowel
tokens: {interval: cv-tv}
