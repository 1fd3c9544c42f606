"""Reading SQL as the server does before it stores it: names resolved, implicit casts written out.

Declared text and the catalog's reprint of it then come out as the same `Term`. Only the
catalog is consulted, so this needs no grants and runs nothing.
"""
