"""What a grammar costs in time, beside the baseline."""

SUITE = "overhead"
