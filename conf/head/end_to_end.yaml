defaults: [gmm, _self_]
_target_: stopnet.training.recipes.gmm.EndToEndRecipe
start: null  # a run or a bundled model to start from, in place of EM
schedule: {epochs: 15, batch: 64, rate: 0.001, patience: null}
augmentation:
  _target_: stopnet.training.augment.Augmentation
  share: 0.8
  room: 0.1
  colour: 3.0
  bandwidth: 0.1
  snr: 20.0
  speed: 0.16
  jitter: 64
