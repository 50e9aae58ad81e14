"""Running a plan's jobs on servers, and writing what they record."""
