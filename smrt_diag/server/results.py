"""A reply as the result of an MCP tool call."""

from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext

from smrt_diag.server.reply import Reply
from smrt_diag.server.service import ServedTool
from smrt_diag.tools.budget import compact_json

RequestContext = ServerRequestContext[Any]


def tool_result(reply: Reply, tool: ServedTool | None) -> types.CallToolResult:
    """Return the envelope as structured content, beside the text that a model reads."""
    return types.CallToolResult(
        content=[types.TextContent(text=text) for text in _texts(reply, tool)],
        structured_content=reply.envelope,
        is_error=not reply.envelope["ok"],
    )


def _texts(reply: Reply, tool: ServedTool | None) -> list[str]:
    envelope = reply.envelope
    if tool is None or not envelope["ok"]:
        return [reply.text]
    if tool.is_static:
        return _bare_texts(envelope)
    if tool.condense:
        return [compact_json(envelope | {"data": tool.condense(envelope["data"])})]
    return [reply.text]


def _bare_texts(envelope: dict[str, Any]) -> list[str]:
    """Return a static tool's data alone, as s-m-r-t does, then any diagnostics that it lacks."""
    data = envelope["data"]
    if isinstance(data, str):
        texts, included = [data], []
    else:
        texts, included = [compact_json(data)], data.get("diagnostics", [])
    others = [diagnostic for diagnostic in envelope["diagnostics"] if diagnostic not in included]
    if others:
        texts.append(compact_json({"diagnostics": others}))
    return texts
