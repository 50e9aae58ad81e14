"""Recording what engines did, and the recorded run on disk."""
