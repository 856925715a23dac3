type: mlp
hidden: 0
noise: 1.0
schedule: {epochs: 20, batch: 128, rate: 0.002, decay: 0.1, patience: null}
