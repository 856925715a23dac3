_target_: stopnet.training.recipes.ridge.RidgeRecipe
kernel: linear  # or rbf
ridge: 0.5
width: 0.3      # an RBF's gamma, times the number of inputs
most: 20000     # training rows
