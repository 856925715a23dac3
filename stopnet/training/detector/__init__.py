"""What a landmark detector learns from: its targets, voice bars and spliced syllables."""
