"""MCP's Tasks extension: calls that outlive their request, and the server.

`settings` is what the host chooses, `store` the file, `runner` does the work, and `methods` speaks
the protocol.
"""
