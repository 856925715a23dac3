"""Karjigi & Rao's experiments on stop tokens."""
