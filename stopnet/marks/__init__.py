"""This package reads a person's marks of VOT, and reports how automatic measurements agree with them."""
