_target_: stopnet.features.EncoderClip
name: facebook/wav2vec2-base-960h  # or a folder
layer: 3
pools: 3
earlier: []  # lower layers to add
choices: 1   # or so many layers, down from `layer` in twos, for head=search to choose among
trim: 0      # frames at each end that are context only
