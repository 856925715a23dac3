defaults:
  - _self_
  - corpus: sample
  - protocol: auto
  - features: surfaces
  - head: gmm
  - landmarks: auto
  - trainer: default
  - callbacks: default
  - logger: csv
  - datamodule: default
  - experiment: timit_cv
  - override hydra/job_logging: disabled

name: ???
title: ${name}
kind: stops
seed: 0
system: null           # renames the head's default system
baselines: false       # also score guesses made without audio
shuffle_labels: false  # a control: every system should fall to chance
save_model: true
validate: false        # also score validation speakers, as every sweep does

corpus:
  _target_: stopnet.corpus.source.Source
  root: null
  labels: null           # a folder of TextGrids, if they are not beside the audio
  include_sa: false
  phones: null           # timit, arpabet, ipa, xsampa or a YAML file; guessed by default
  tier: null             # a name, or a position from 1
  word_tier: null
  marks: null
  mark_label: null
  speaker_pattern: null
  channel: null
  words: null            # these four align recordings that have words but no phones
  dictionary: null
  language: null
  carrier: null
  hint: ""

protocol:
  _target_: stopnet.evaluation.splits.SplitPolicy
  folds: 20              # with this many speakers (or words) or fewer, or with null, each is held out alone
  development: tune      # or score

tokens:
  _target_: stopnet.tokens.selection.Selection
  context: cv            # cv, vc, any or diphthongs
  interval: cv-full-b60
  voiced: false
  classes: place         # identity, laryngeal, or a name for your mapping
  mapping: null          # the phones of each class, as in {voiced: [b, d, g], voiceless: [p, t, k]}
  level: speech          # or peak
  train_on_all: false

landmarks:
  _target_: stopnet.experiments.landmarks.locate.Locator
  automatic: learned     # or paper: what `auto` takes where neither marks nor labels give landmarks
  detector: null         # a timit_landmarks run
  folds: 4
  rules:
    _target_: stopnet.landmarks.rules.Rules
    rise: 10
    quiet: 0.04
  training:
    _target_: stopnet.training.recipes.detector.DetectorRecipe
    pretrained: bundled
    syllables: false
    schedule:
      _target_: stopnet.training.runtime.Schedule
      epochs: 30
      batch: 8
      rate: 0.004
      decay: 0.1
      patience: null
    augmentation:
      _target_: stopnet.training.augment.Augmentation
      share: 0.5
      room: 0.4
      colour: 3.0
      bandwidth: 0.25
      snr: 15.0
      speed: 0.12

frames:
  _target_: stopnet.experiments.settings.FrameOptions
  table: null            # your own CSV of phones and features
  stop_closure: false
  forgive: 0             # frames; the paper proposes 2
  continuous: false
  sizes: [2000, 10000, 50000, 100000]

hydra:
  run:
    dir: outputs/${name}/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d_%H-%M-%S_%f}
  job:
    name: stopnet
  help:
    app_name: stopnet train
  callbacks:
    sweep:
      _target_: stopnet.commands.train.Sweep
