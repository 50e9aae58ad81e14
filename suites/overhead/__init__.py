"""The time that a grammar costs, compared with the baseline."""

SUITE = "overhead"
