_target_: stopnet.experiments.bundle.recipe.BundleRecipe
extra: null
output: null
effort: 1.0
augmentation:
  _target_: stopnet.training.augment.Augmentation
  share: 0.6
  room: 0.4
  colour: 3.0
  bandwidth: 0.25
  snr: 10.0
  speed: 0.12
  jitter: 96
stops:
  _target_: stopnet.experiments.bundle.recipe.Stages
  rehearsal: 5
  smoothing: 0.05
  pretraining:
    _target_: stopnet.training.runtime.Schedule
    epochs: 16
    batch: 64
    rate: 0.004
    decay: 0.1
    patience: null
  fine_tuning:
    _target_: stopnet.training.runtime.Schedule
    epochs: 10
    batch: 64
    rate: 0.001
    decay: 0.1
    patience: null
frames:
  _target_: stopnet.experiments.bundle.recipe.Stages
  rehearsal: 30
  smoothing: 0.02
  pretraining:
    _target_: stopnet.training.runtime.Schedule
    epochs: 12
    batch: 16
    rate: 0.005
    decay: 0.1
    patience: null
  fine_tuning:
    _target_: stopnet.training.runtime.Schedule
    epochs: 15
    batch: 8
    rate: 0.0015
    decay: 0.1
    patience: null
