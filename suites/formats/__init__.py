"""Grammars, parsers, prompts and APIs, in each wire format."""
