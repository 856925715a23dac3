defaults: [encoder, _self_]
layer: 4
earlier: [0, 2]
pools: 4
trim: 2
