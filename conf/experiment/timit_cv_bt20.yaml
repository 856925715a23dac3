# @package _global_
name: timit_cv_bt20
title: Place of /p t k/ from the burst and 20 ms of voicing
tokens: {interval: cv-full-bt20}
