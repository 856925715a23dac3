# @package _global_
defaults:
  - /bundle: default
  - override /protocol: speakers

name: places
title: The bundled place models
kind: places
