"""Explaining a regression: the setting that fixes it, its first release, and a minimal case."""
