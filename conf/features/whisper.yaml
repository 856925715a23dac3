# Layers 2, 4, 6 and 8, for head=search.
defaults: [encoder, _self_]
name: openai/whisper-small
layer: 8
choices: 4
pools: 5
trim: 1
