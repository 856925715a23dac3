# Layers 4 and 6 of wav2vec 2.0, layers 6, 8 and 10 of Whisper, and MFCCs, for head=search_frames.
_target_: stopnet.features.Joined
parts:
  - {_target_: stopnet.features.EncoderFrames, name: facebook/wav2vec2-base-960h, layer: 6, choices: 2}
  - {_target_: stopnet.features.EncoderFrames, name: openai/whisper-small, layer: 10, choices: 3}
  - {_target_: stopnet.features.Context, reach: 3, frames: {_target_: stopnet.features.MFCC}}
