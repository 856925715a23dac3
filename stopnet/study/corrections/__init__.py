"""A user's decisions about stops: the ledger, edits in TextGrids, and placing each on its sound."""
