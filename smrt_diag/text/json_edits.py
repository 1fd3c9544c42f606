"""Changing one value of a JSON file while its comments and its layout stay as they are."""

import json
import re
from collections.abc import Sequence

_STRING = r'"(?:[^"\\]|\\.)*+"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[]}}])", re.DOTALL)
_KEY = re.compile(rf"[\s,]*({_STRING})\s*:\s*", re.DOTALL)
_INDENT = re.compile(r"^[ \t]+", re.MULTILINE)


def as_strict_json(text: str) -> str:
    """Return the text with spaces in place of comments and trailing commas, so of equal length."""
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)
    return text


def with_value(text: str, keys: Sequence[str], value: object) -> str:
    """Return a JSON object's text with `value` under `keys`, making the objects that it lacks."""
    strict = as_strict_json(text)
    indent = found[0] if (found := _INDENT.search(text)) else "  "

    def printed(part: object, depth: int) -> str:
        lines = json.dumps(part, indent=indent, ensure_ascii=False)
        return lines.replace("\n", "\n" + indent * depth)

    start = end = strict.index("{")
    for depth, key in enumerate(keys, 1):
        spans = _value_spans(strict, start)
        if key not in spans:
            for inner in reversed(keys[depth:]):
                value = {inner: value}
            member = f"\n{indent * depth}{json.dumps(key)}: {printed(value, depth)}"
            if not spans:
                return f"{text[: start + 1]}{member}\n{indent * (depth - 1)}{text[start + 1 :]}"
            last = max(end for _, end in spans.values())
            return f"{text[:last]},{member}{text[last:]}"
        start, end = spans[key]
    return text[:start] + printed(value, len(keys)) + text[end:]


def _value_spans(strict: str, opening: int) -> dict[str, tuple[int, int]]:
    """Return where each value starts and ends, in the object whose brace is at `opening`."""
    spans = {}
    position = opening + 1
    while key := _KEY.match(strict, position):
        _, position = json.JSONDecoder().raw_decode(strict, key.end())
        spans[json.loads(key[1])] = key.end(), position
    return spans
