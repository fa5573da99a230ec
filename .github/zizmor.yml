rules:
  unpinned-uses:
    config:
      policies:
        # The examples' placeholder has no commit to pin.
        OWNER/fs-review: ref-pin
        "*": hash-pin
