"""Single facts from one source file. What stands in a comment or a string does not count."""

import re
from collections.abc import Iterator
from functools import cache

from tree_sitter import Query, QueryCursor

from smrt_diag.smrt.javascript.syntax import language, line_of, parse, text_of
from smrt_diag.smrt.manifests.records import Json
from smrt_diag.smrt.scan.decorators import DecoratorReader
from smrt_diag.smrt.scan.entries import class_decorators
from smrt_diag.smrt.scan.modules import Sources

_SCRIPT_BLOCK = re.compile(r"<script\b[^<>]{0,500}>(.*?)(?:</script>|\Z)", re.DOTALL)
_IMPORTS = """
(import_statement source: (string) @module)
(import_require_clause source: (string) @module)
(export_statement source: (string) @module)
(call_expression function: (import) arguments: (arguments . (string) @module))
(call_expression
  function: (identifier) @callee (#eq? @callee "require")
  arguments: (arguments . (string) @module))
"""


def imports_of(name: str, text: str) -> list[tuple[str, int]]:
    """Return each imported module with its line, in the file's order."""
    jsx = name.endswith((".tsx", ".jsx", ".js"))
    found = []
    for script, lines_before in _scripts(name, text):
        nodes = QueryCursor(_query(jsx)).captures(parse(script.encode(), jsx=jsx)).get("module", [])
        found += [(text_of(node)[1:-1], lines_before + line_of(node)) for node in nodes]
    return sorted(found, key=lambda item: item[::-1])


def class_options(name: str, text: str, class_name: str, decorator: str) -> Json | None:
    """Return the options of one of a class's decorators, if it has that decorator."""
    sources = Sources({name: text})
    module = sources.module(name)
    reader = DecoratorReader(sources, module)
    node = module.declarations.get(class_name)
    found = class_decorators(reader, node).get(decorator) if node else None
    return reader.options(found) if found else None


def _scripts(name: str, text: str) -> Iterator[tuple[str, int]]:
    if name.endswith(".svelte"):
        for block in _SCRIPT_BLOCK.finditer(text):
            yield block[1], text.count("\n", 0, block.start(1))
    else:
        yield text, 0


@cache
def _query(jsx: bool) -> Query:
    return Query(language(jsx), _IMPORTS)
