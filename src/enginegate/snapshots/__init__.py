"""Approved behaviour, kept by syrupy: a stored baseline for the judge."""
