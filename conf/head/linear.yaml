_target_: stopnet.training.recipes.gradient.MLPRecipe
hidden: 0
noise: 1.0
schedule:
  _target_: stopnet.training.runtime.Schedule
  epochs: 20
  batch: null  # suits the size of the corpus
  rate: 0.002
  decay: 0.1
  patience: null
