# @package _global_
defaults:
  - /bundle: default
  - override /protocol: speakers

name: aligner
title: The bundled aligner
kind: aligner
