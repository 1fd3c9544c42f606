"""Does the database match the code?

`run` reads both sides, `scope` narrows them, `compare/` finds the changes, `repair/` plans their
SQL, and the `Report` goes to `results` for JSON or to `formats/`.
"""
