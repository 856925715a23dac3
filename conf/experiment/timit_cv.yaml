# @package _global_
name: timit_cv
title: Place of /p t k/ before vowels
