"""Validating against a JSON Schema, and deriving instances of one."""
