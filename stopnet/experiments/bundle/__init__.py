"""Building and scoring the bundled models."""
