defaults: [gmm, _self_]
priors: true
