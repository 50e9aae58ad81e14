"""Output for GitHub: workflow summaries, annotations and issues."""
