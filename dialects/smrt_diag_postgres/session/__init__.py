"""The connection to a live server: read-only transactions, with limits on every wait.

`transaction` has the session itself. The other roles see it only as a `catalog.server.Server`.
"""
