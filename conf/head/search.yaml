# Chooses among the front end's sets of features, and then among these heads, on training speakers alone.
defaults:
  - ridge@heads.linear
  - ridge@heads.rbf
  - _self_

_target_: stopnet.training.recipes.search.SearchRecipe
inner_folds: 3
heads:
  rbf: {kernel: rbf, ridge: 0.05}
