defaults: [surfaces, _self_]
window: 102
hop: 16
