"""The requests that the overhead suite times, and the ratios of their times."""
