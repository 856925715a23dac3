"""Speaker splits, metrics and significance."""
