"""Arithmetic on samples: decoding, conditioning, spectrograms and pitch."""
