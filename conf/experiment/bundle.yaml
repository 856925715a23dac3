# @package _global_
defaults:
  - /bundle: default
  - override /protocol: speakers

name: bundle
title: The bundled models
kind: bundle
