"""One short pipeline for each kind of experiment."""
