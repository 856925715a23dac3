# For the interval cv-full-bt20, whose segments are a release, 20 ms and a window.
_target_: stopnet.features.Joined
parts:
  - {_target_: stopnet.features.SurfaceFeatures, basis: orthonormal}
  - {_target_: stopnet.features.Duration, padding: 560}
