"""Recordings in, a study out. `annotator.py` runs the stages: find, plan, decode, infer, measure, save, merge."""
