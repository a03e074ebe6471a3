"""Readers of corpus layouts."""
