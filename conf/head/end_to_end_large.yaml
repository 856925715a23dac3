# For many thousands of tokens.
defaults: [end_to_end, _self_]
dimensions: [60]
components: [8]
shrinkage: [0.5]
aggregation: 1
schedule: {epochs: 30, batch: 128, rate: 0.004}
