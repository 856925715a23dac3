_target_: stopnet.training.recipes.gradient.MLPRecipe
hidden: 100
by_feature: {manner: 300, place: 200, fr-back: 200}  # the paper's Table 8
noise: 1.0  # on the inputs in training, in standard deviations
schedule:
  _target_: stopnet.training.runtime.Schedule
  epochs: 20
  batch: null  # suits the size of the corpus
  rate: 0.003
  decay: 0.1
  patience: 8
