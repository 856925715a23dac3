"""From audio and what was said to timed words and phones: pronunciations, what may be said, and the search."""
