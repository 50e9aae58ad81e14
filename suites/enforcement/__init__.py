"""How much of a tool call the grammar enforces, for each `tool_choice` and `strict`."""
