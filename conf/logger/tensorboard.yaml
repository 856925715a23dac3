defaults: [csv, _self_]  # from which the report's curves come
tensorboard:
  _target_: lightning.pytorch.loggers.TensorBoardLogger
  default_hp_metric: false
