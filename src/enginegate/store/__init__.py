"""A recorded run on disk."""
