# For wide features that are already close to the classes.
defaults: [mlp, _self_]
hidden: 64
by_feature: {manner: 96, place: 96, fr-back: 64}
noise: 0.8
schedule: {epochs: 8, rate: 0.002, patience: null}
