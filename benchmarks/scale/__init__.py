"""What holds as a corpus grows, and when a run is killed."""
