"""The results folder: what it knows of each recording, and the files that it holds."""
