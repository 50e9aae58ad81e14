"""From a recorded run to a verdict. Everything here is a pure function of the run."""
