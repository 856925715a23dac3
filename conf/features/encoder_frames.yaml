type: encoder_frames
name: facebook/wav2vec2-base-960h  # or a folder
layer: 5
earlier: []  # lower layers to add
