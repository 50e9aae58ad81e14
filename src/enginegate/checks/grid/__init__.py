"""The enforcement grid: how much of a call the mask holds, for each kind of request."""
