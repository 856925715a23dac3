_target_: stopnet.training.recipes.gmm.GMMRecipe
dimensions: null  # lists to search; null suits the size of the corpus
components: null
shrinkage: null
aggregation: 4
iterations: 20
priors: true
inner_folds: 3
criterion: loss   # or accuracy
schedule:  # for the system `tuned`
  _target_: stopnet.training.runtime.Schedule
  epochs: 12
  batch: 256
  rate: 0.004
  decay: 0.0
  patience: 3
