"""The matrix, the command line and the files that users bring, as a plan."""
