"""Recordings with a person's own marks of VOT, and how automatic measurements agree with them."""
