_target_: stopnet.features.SingleBlockDCT
