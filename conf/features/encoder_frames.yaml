_target_: stopnet.features.EncoderFrames
name: facebook/wav2vec2-base-960h  # or a folder
layer: 5
earlier: []  # lower layers to add
choices: 1   # or so many layers, down from `layer` in twos, for head=search to choose among
