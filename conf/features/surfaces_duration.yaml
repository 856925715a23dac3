# For the interval cv-full-bt20, whose segments are a release, 20 ms and a window.
type: joined
parts:
  - {type: surfaces, basis: orthonormal}
  - {type: duration, padding: 560}
