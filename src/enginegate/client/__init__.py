"""Three HTTP APIs, asked in the terms of a case and read into one `Reply`."""
