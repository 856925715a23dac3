# Any nn.Module as a head. It is built as module(inputs=..., classes=...) for each task.
_target_: stopnet.training.recipes.gradient.ModuleRecipe
module:
  _target_: ???
  _partial_: true
system: module
noise: 0.0
schedule:
  _target_: stopnet.training.runtime.Schedule
  epochs: 20
  batch: null  # suits the size of the corpus
  rate: 0.003
  decay: 0.1
  patience: 8
