"""Tool calls combined with drafts, reasoning, request fields and load."""
