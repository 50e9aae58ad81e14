"""How often a real model's replies are usable, judged by statistics."""

SUITE = "accuracy"
