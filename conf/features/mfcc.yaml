type: context
reach: 3  # frames on each side: 3 is +WIN, and 0 is -WIN
frames: {type: mfcc}
