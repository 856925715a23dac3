# Each MLP stops when its validation error rate first rises.
defaults: [mlp, _self_]
noise: 0.0
schedule: {decay: 0.0, patience: 1, criterion: error}
