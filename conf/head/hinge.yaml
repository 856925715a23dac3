type: hinge
vectors: 512
gamma: null
noise: 0.3
schedule: {epochs: 8, batch: 256, rate: 0.05, decay: 0.0, patience: 5}
