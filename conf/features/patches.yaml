# For the interval release-30-30.
_target_: stopnet.features.Joined
parts:
  - {_target_: stopnet.features.PatchDCT}
  - {_target_: stopnet.features.Duration, padding: 1260}
