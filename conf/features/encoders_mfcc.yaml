# Layers 4 and 6 of wav2vec 2.0, layers 6, 8 and 10 of Whisper, and MFCCs, for head=search_frames.
type: joined
parts:
  - {type: encoder_frames, name: facebook/wav2vec2-base-960h, layer: 6, choices: 2}
  - {type: encoder_frames, name: openai/whisper-small, layer: 10, choices: 3}
  - {type: context, reach: 3, frames: {type: mfcc}}
