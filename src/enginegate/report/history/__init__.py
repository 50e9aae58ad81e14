"""Many runs as one site."""
