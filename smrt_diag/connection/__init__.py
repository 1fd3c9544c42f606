"""Which project and which database a call is about.

`Context` is the way in. `resolve` holds the order of precedence, `urls` reads whatever names a
database, and `settings` and `environment` read the project's files.
"""
