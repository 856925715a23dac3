"""Writing a model as a file that runs without stopnet."""
