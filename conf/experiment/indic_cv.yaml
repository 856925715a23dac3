# @package _global_
# Folders of one language may share voices, so each language counts as one speaker.
# The rules give the landmarks, since the bundled detectors have heard this corpus.
defaults:
  - /head@rival: ridge
  - /features@rival_features: whisper
  - override /corpus: textgrid
  - override /protocol: languages
  - override /landmarks: paper
  - override /head: end_to_end_large

name: indic_cv
title: Four places of South Asian stops before vowels, with whole languages held out
tokens: {voiced: true}
head:
  dimensions: [40]
  components: [4]
  schedule: {epochs: 15}
rival_system: encoder
rival_interval: clip-100-200
rival_features: {layer: 6, choices: 1}
corpus:
  phones: indic
  speaker_pattern: '([^/_]+)_[^/]*/[^/]+$'
  unit: language
  model_labelled: true
  hint: Supply folders called LANGUAGE_NAME, such as mr_01, holding audio and TextGrids with a phone tier in IPA.
protocol: {folds: 5}
