"""Measurements, each beside a peer in one run. docs/performance.md has their results."""
