"""A forced aligner that learns from the corpus itself, and finds the transcripts that do not fit their audio."""
