_target_: stopnet.features.Context
reach: 3  # frames on each side: 3 is +WIN, and 0 is -WIN
frames: {_target_: stopnet.features.MFCC}
