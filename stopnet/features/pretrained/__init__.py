"""Pretrained speech encoders from `transformers`: loading them, and running each family on padded batches.

Every family normalises and attends over a whole input. Each such step is masked here, so that padding changes no row.
"""
