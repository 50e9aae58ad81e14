"""Files, errors, secrets, progress and helper processes."""
