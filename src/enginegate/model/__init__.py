"""The data types: cases, plans, replies, records and results. Nothing here does I/O."""
