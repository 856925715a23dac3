type: joined
parts:
  - {type: encoder_frames, name: facebook/wav2vec2-base-960h, layer: 7, earlier: [4]}
  - {type: context, reach: 3, frames: {type: mfcc}}
