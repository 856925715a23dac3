# For the interval clip-100-150. The surfaces hear cv-full-b60 within it.
_target_: stopnet.features.Joined
parts:
  - {_target_: stopnet.features.EncoderClip, name: facebook/wav2vec2-base-960h, layer: 3, pools: 3}
  - {_target_: stopnet.features.Crop, start: 1480, length: 1200, part: {_target_: stopnet.features.SurfaceFeatures}}
