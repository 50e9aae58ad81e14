"""A regression test harness for inference-engine upgrades."""

__version__ = "0.1.0"
