# @package _global_
defaults:
  - override /protocol: speakers

name: aligner
title: The bundled aligner
kind: aligner
