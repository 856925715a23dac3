# @package _global_
defaults:
  - override /corpus: textgrid
  - override /features: surfaces_marathi
  - override /head: gmm_marathi

name: marathi_cv
title: Four places of Marathi stops before vowels
tokens: {interval: cv-full-b40, level: peak}
corpus:
  phones: marathi
  hint: >-
    The paper's Marathi recordings were never published. Supply your own: a folder for each speaker, holding audio
    and TextGrids of the same names with a phone tier in IPA (p, t̪, ʈ, k).
protocol: {folds: null}
landmarks:
  automatic: paper
  rules: {rise: 2, quiet: 0.1}
