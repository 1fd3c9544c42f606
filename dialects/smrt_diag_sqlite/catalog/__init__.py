"""Reading the text in `sqlite_master` into the schema model, for both sides alike."""
