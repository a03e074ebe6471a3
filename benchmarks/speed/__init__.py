"""melmill beside its peers: `python -m benchmarks.speed CORPUS`."""
