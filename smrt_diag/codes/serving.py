"""The MCP server and the in-app plane."""

from smrt_diag.codes import Code

UNKNOWN_TOOL = Code(
    "unknown_tool",
    "error",
    "The server has no tool of that name.",
    "List the tools. --tools may have narrowed them.",
)
SERVER_BUSY = Code(
    "server_busy",
    "error",
    "The server's queue of calls is full.",
    "Call again when earlier calls have finished.",
)
PAGE_SHORTENED = Code(
    "page_shortened",
    "info",
    "The page was over the size budget, so the server used a lower limit.",
    "Pass the answer's cursor for the next page.",
)
ANSWER_CUT = Code(
    "answer_cut",
    "warning",
    "The answer was over the size budget in a way that paging cannot mend, so parts were left out.",
    "Ask a narrower question, or use the command line, which has no budget.",
)
ANSWER_TOO_LARGE = Code(
    "answer_too_large",
    "error",
    "The answer was over the size budget, and has no list or text to leave out.",
    "Ask a narrower question, or use the command line, which has no budget.",
)
MCP_TOOL_ACCESS_DENIED = Code(
    "mcp_tool_access_denied",
    "error",
    "The app's policy refused this call, or the tool cannot apply an argument that it pins.",
    "Ask whoever runs the app. Calling again will not help.",
)
TASK_STORE_ERROR = Code(
    "task_store_error",
    "error",
    "The file that keeps the plane's tasks is full, damaged, or not a task store.",
    "Tell whoever runs the app. A client that does not declare Tasks still gets plain answers.",
)
DEV_PLANE_ERROR = Code(
    "dev_plane_error",
    "error",
    "The app's plane could not be reached, or refused the request.",
    "Check SMRT_DEV_PLANE_URL and SMRT_DEV_MCP_TOKEN, or unset the URL to run the tool locally.",
)
