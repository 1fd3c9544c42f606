"""Leaving out the rows of a dump, which may be a thousand times the size of its schema."""

import re

_SIGN = b"; Type: TABLE DATA; "
# From pg_dump's comment on a table's data to the end of the line before the first row.
_BEFORE_ROWS = _SIGN + rb".*\n--\r?\n\r?\nCOPY .* FROM stdin;\r?(?=\n)"
_AFTER_ROWS = rb"\n\\\.\r?\n"


def without_rows(content: bytes) -> bytes:
    """Return a file's content with an empty line for each row that pg_dump wrote in a COPY."""
    if _SIGN not in content:
        return content
    before_rows, after_rows = re.compile(_BEFORE_ROWS), re.compile(_AFTER_ROWS)
    kept = []
    position = 0
    while head := before_rows.search(content, position):
        tail = after_rows.search(content, head.end())
        if tail is None:
            break
        rows = content.count(b"\n", head.end(), tail.start())
        kept += [content[position : head.end()], b"\n" * rows]
        position = tail.start()
    return b"".join([*kept, content[position:]])
