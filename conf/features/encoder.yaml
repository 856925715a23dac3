type: encoder_clip
name: facebook/wav2vec2-base-960h  # or a folder
layer: 3
pools: 3
earlier: []  # lower layers to add
trim: 0      # frames at each end that are context only
