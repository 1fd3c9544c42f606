"""Serving the tools to agents: over stdio, over loopback HTTP, and inside a running app.

`run` starts the first two (`stdio`, `loopback`), and `plane` builds the third. A call passes
through these modules in order; over stdio it starts at `protocol`:

    asgi, guard   the HTTP request: who may connect at all, and how large a body may be
    protocol      MCP's requests and results
    policy        which tools this caller may see and call
    service       the tool, with the arguments of its `host`, on one of the `workers`
    reply         its envelope as JSON
    results       that as MCP's result

`tasks` runs a call apart from its request.
`resources` has the table of resources and prompts, and `live_models` the plane's extra tool.
`client_config` and `plane_client` are the client's side: `mcp --init` and `dev:runtime`.
"""
