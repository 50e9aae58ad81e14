"""What constraints cost an engine in time."""
