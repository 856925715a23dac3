# @package _global_
defaults:
  - override /features: single_block

name: timit_single_block
title: Place of /p t k/ from Nossair & Zahorian's single-block DCT
