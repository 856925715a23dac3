_target_: stopnet.training.recipes.gradient.HingeRecipe
vectors: 512
gamma: null
noise: 0.3
schedule:
  _target_: stopnet.training.runtime.Schedule
  epochs: 8
  batch: null  # suits the size of the corpus
  rate: 0.05
  decay: 0.0
  patience: 5
