"""The report of `migration-check`, from its scrubbed JSON."""
