"""All that a client or the model can observe outside tool calls, compared between engines."""
