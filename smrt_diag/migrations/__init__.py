"""Migration tools: how their folders are read, and how far they have taken a database.

`table` has one `History` for each tool. What a tool needs in code is in its own file under
`histories/`, which is imported only where the tool is in use.
"""
