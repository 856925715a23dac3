# Layers 4, 6 and 8 of w2v-BERT 2.0, for head=search.
defaults: [encoder, _self_]
name: facebook/w2v-bert-2.0
layer: 8
choices: 3
pools: 5
trim: 1
