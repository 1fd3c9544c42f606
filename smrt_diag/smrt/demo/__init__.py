"""A sample app with planted faults: `app/` has its files, and `story` makes its rows."""
