_target_: stopnet.training.recipes.svm.SVMRecipe
kernel: rbf     # or polynomial
degree: 3
C: 2.0
gamma: null     # one over the number of inputs
by_feature: {}  # +head.by_feature.place.C=5
frames: 100000  # at most
tolerance: 0.05 # on the relative duality gap
max_passes: 100
vote: false     # true counts wins, as LIBSVM does
precision: auto # float32, bfloat16 or int8
