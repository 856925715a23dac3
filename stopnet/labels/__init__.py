"""Reading what people write about recordings: TextGrids, marks, transcripts and word lists."""
