# Each gradient run gives a logger its save_dir and name, under logs/.
csv:
  _target_: lightning.pytorch.loggers.CSVLogger
  flush_logs_every_n_steps: 1
