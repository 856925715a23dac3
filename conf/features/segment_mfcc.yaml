# For the interval release-30-30.
type: joined
parts:
  - {type: segment_mfcc}
  - {type: duration, padding: 1200}
