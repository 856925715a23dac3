# @package _global_
# The rules give the landmarks, since the bundled detectors have heard both LibriSpeech and the TIMIT sample.
defaults:
  - /head@rival: end_to_end_large
  - override /corpus: textgrid
  - override /landmarks: paper

name: librispeech_cv
title: Place of /p t k/ by EM and by gradient training, on thousands of tokens
tokens: {train_on_all: true}
corpus:
  hint: Supply a folder for each speaker, holding English audio and TextGrids with a phone tier in ARPAbet.
protocol: {folds: 4}
