"""Why something regressed: the setting that cures it, the release and the request that show it."""
