# For wide features that are already close to the classes.
defaults: [mlp, _self_]
hidden: 64
by_feature: {manner: 96, place: 96, fr-back: 64}
schedule: {epochs: 6, rate: 0.0015, patience: null}
