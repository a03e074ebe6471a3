"""The forced aligner."""
