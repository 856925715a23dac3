# For the interval release-30-30.
type: joined
parts:
  - {type: patches}
  - {type: duration, padding: 1260}
