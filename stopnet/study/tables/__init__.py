"""Merging every recording's result into a study's tables."""
