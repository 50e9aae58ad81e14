"""Reading users' text, YAML, JSON and shell files, with errors that name the line."""
