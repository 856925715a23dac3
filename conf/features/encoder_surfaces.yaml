# For the interval clip-100-150. The surfaces hear cv-full-b60 within it.
type: joined
parts:
  - {type: encoder_clip, name: facebook/wav2vec2-base-960h, layer: 3, pools: 3}
  - {type: crop, start: 1480, length: 1200, part: {type: surfaces}}
