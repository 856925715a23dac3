# @package _global_
defaults:
  - override /protocol: speakers

name: bundle
title: The bundled models
kind: bundle
