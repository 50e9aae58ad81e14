"""What is said to GitHub: in a workflow, and through its API."""
