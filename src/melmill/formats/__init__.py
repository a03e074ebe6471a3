"""Tables, labels and records as files."""
