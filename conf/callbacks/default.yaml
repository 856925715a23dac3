# Add any of Lightning's callbacks here, or set one of these to null.
best_weights:
  _target_: stopnet.training.callbacks.BestWeights
early_stopping:  # by the schedule's patience
  _target_: stopnet.training.callbacks.EarlyStopping
progress:
  _target_: stopnet.training.callbacks.Progress
checkpoint:      # each gradient run gives it a folder under checkpoints/, and resumes from there
  _target_: lightning.pytorch.callbacks.ModelCheckpoint
