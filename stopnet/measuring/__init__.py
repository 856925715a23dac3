"""Audio, labels and marks in, rows out. Nothing here writes a study or knows of its folder."""
