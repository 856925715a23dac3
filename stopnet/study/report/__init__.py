"""A study's report: its groups, its figures and its methods paragraph."""
