"""Transcripts to symbols, and symbols to ids."""
