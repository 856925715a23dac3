# @package _global_
defaults:
  - override /corpus: textgrid
  - override /protocol: speakers_words
  - override /features: whisper
  - override /head: search_words

name: malayalam_cv_encoder
title: Four places of Malayalam geminates from a pretrained encoder
system: encoder
tokens: {interval: clip-300-200, train_on_all: true}  # from the vowel before a geminate's long closure
baselines: true
corpus:
  phones: malayalam
  hint: Supply a folder for each speaker, holding Malayalam audio and TextGrids with a phone tier in IPA.
protocol: {folds: 5}
