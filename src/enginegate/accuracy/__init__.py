"""How often real requests end in a usable reply: sending, scoring and statistics."""
