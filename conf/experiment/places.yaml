# @package _global_
defaults:
  - override /protocol: speakers

name: places
title: The bundled place models
kind: places
