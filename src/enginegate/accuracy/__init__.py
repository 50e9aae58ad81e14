"""Reading, scoring and comparing the requests and replies of the accuracy suite."""
