"""Comparing finished runs by the predictions that they saved, with no training."""
