_target_: stopnet.features.SurfaceFeatures
window: 240  # samples at 16 kHz
hop: 80
fft: 256
mels: 40
blocks: [[2, 9], [8, 15], [14, 21], [20, 27], [26, 33], [32, 39]]
degree: 3
basis: orthonormal  # or monomial
