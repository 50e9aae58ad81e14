"""The user's own case files."""
