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
    imports = []
    for script, lines_before in _scripts(name, text):
        tree = parse(script.encode(), jsx=jsx)
        captures = QueryCursor(_imports_query(jsx)).captures(tree)
        for string in captures.get("module", []):
            module = text_of(string)[1:-1]  # without its quotes
            imports.append((lines_before + line_of(string), module))
    return [(module, line) for line, module in sorted(imports)]


def class_options(name: str, text: str, class_name: str, decorator: str) -> Json | None:
    """Return the options of one of a class's decorators, if it has that decorator."""
    sources = Sources({name: text})
    module = sources.module(name)
    reader = DecoratorReader(sources, module)
    declaration = module.declarations.get(class_name)
    if declaration is None:
        return None
    found = class_decorators(reader, declaration).get(decorator)
    return reader.options(found) if found else None


def _scripts(name: str, text: str) -> Iterator[tuple[str, int]]:
    """Yield each piece of code in a file, with the number of lines that come before it."""
    if name.endswith(".svelte"):
        for block in _SCRIPT_BLOCK.finditer(text):
            yield block[1], text.count("\n", 0, block.start(1))
    else:
        yield text, 0


@cache
def _imports_query(jsx: bool) -> Query:
    return Query(language(jsx), _IMPORTS)
