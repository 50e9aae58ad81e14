"""Where an engine comes from, its environment, and its running servers."""
