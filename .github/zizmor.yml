rules:
  unpinned-uses:
    config:
      policies:
        # Only GitHub's own actions are used. Pin them to commits once you have verified those.
        actions/*: ref-pin
