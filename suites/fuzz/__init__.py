"""Generated requests and replies, judged by rules that hold for all of them."""

SUITE = "fuzz"
FOUND = "fuzzing found"
"""How the line starts that announces a regression."""
