# @package _global_
# Sentences repeat across speakers, so words are held out too.
defaults:
  - override /corpus: textgrid
  - override /protocol: speakers_words

name: malayalam_cv
title: Four places of Malayalam geminates before vowels
baselines: true
corpus:
  phones: malayalam
  hint: Supply a folder for each speaker, holding Malayalam audio and TextGrids with a phone tier in IPA.
protocol: {folds: 5}
