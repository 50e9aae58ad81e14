"""From `matrix.yaml` or a command line to a plan of cells."""
