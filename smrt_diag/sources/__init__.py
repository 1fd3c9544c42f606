"""Where the declared schema comes from.

`kinds` is the table of sources, and picks the one that the user named. Each kind loads a
`DeclaredSource`, which builds the declared schema for a live database.
"""
