"""From transcripts to symbols, and from symbols to ids."""
