"""Training the heads of many folds as one stacked model, in one `Trainer`.

A stack changes the speed and nothing else. Each fold takes the steps that it would take alone, on the same batches and
at the same learning rates, and has its own early stopping, best weights and log.
"""
