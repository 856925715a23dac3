_target_: stopnet.features.Joined
parts:
  - {_target_: stopnet.features.EncoderFrames, name: facebook/wav2vec2-base-960h, layer: 7, earlier: [4]}
  - {_target_: stopnet.features.Context, reach: 3, frames: {_target_: stopnet.features.MFCC}}
