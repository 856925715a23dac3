defaults: [gmm, _self_]
_target_: stopnet.training.recipes.gmm.EndToEndRecipe
schedule: {epochs: 20, batch: 64, rate: 0.001, patience: 6}
augmentation:
  _target_: stopnet.training.augment.Augmentation
  share: 0.7
  room: 0.0
  colour: 2.0
  bandwidth: 0.0
  snr: 25.0
  speed: 0.1
  jitter: 32
