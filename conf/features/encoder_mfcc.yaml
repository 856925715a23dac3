type: joined
parts:
  - {type: encoder_frames, name: facebook/wav2vec2-base-960h, layer: 5}
  - {type: context, reach: 3, frames: {type: mfcc}}
