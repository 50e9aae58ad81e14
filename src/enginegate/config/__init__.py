"""Building a plan from the matrix, the command line and the user's input files."""
