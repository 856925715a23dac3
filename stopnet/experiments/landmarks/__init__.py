"""Where an experiment's landmarks come from, and how good they are."""
