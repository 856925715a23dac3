"""A results folder: its recordings, its ledger of corrections, and its tables."""
