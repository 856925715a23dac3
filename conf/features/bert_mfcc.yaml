# Layers 4, 6 and 8 of w2v-BERT 2.0, and MFCCs, for head=search_frames.
_target_: stopnet.features.Joined
parts:
  - {_target_: stopnet.features.EncoderFrames, name: facebook/w2v-bert-2.0, layer: 8, choices: 3}
  - {_target_: stopnet.features.Context, reach: 3, frames: {_target_: stopnet.features.MFCC}}
