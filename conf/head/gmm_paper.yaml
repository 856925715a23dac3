defaults: [gmm, _self_]
dimensions: [10, 20, 30, 40, 50, 60]
components: [1, 2, 3, 4, 5, 6]
shrinkage: [0.0]
priors: false
criterion: accuracy
schedule: {epochs: 0}
