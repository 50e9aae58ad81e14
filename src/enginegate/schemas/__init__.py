"""JSON Schema: what is valid, instances on both sides of it, and what a grammar makes of them."""
