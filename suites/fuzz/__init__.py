"""Generated requests and replies, judged by rules that hold for all of them."""

SUITE = "fuzz"
