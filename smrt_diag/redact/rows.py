"""Row values that drivers quote in an error. Names of tables, columns and constraints stay."""

import re

from smrt_diag.redact.rules import (
    BEFORE_SQL_NAME,
    MASK,
    Rule,
    compiled,
    mask_if,
    mask_value,
    text_before,
)

# Whether a quoted text is a name, a message or a value shows in the words around it.
_BEFORE_OTHER_NAME = (
    r"(?i)(?:\b(?:function|type|database|role|user|module|package|class|method|property|attribute"
    r"|field|bindings|tables|queue|handler|migration|failed)|KeyError):? ?$|\b(?:named?|for key) $"
    r"|\b(?:code|type|severity|routine)\\?[\"']?: ?$"
)
_BEFORE_MESSAGE = (  # also a driver's (1062, "message")
    r"(?i)(?:(?<!key)error|exception|message|msg|detail|hint|cause|reason|stack)\\?[\"']?[:=(] ?$"
    r"|\(\d{4}, $"
)
_BEFORE_VALUE = (
    r"(?i)(?:[:=]|\b(?:values?|string|text|entry|key|token|input|literal|received|got|id|uuid|slug"
    r"|zone|parse|convert|cast|element|number)(?: \(|:)?) ?$"
)
_BEFORE_COPIED_VALUE = r"COPY .*: $|, column [\w\"]+: $"
_AFTER_NAME = r" (?:column|table|object|is not defined)|\.[\"']"
# Punctuation, what is masked already, or the class of an error.
_NO_VALUE = r"\W{0,2}|\w+: \*+|\w+(?:Error|Exception)"
_KEYWORD_OR_NAME = (  # or a SQLSTATE, or an IP address
    r"(?:[A-Za-z_…@.]|\d{1,17}_)[\w$./:…-]{0,127}|\d[\dA-Z]{4}|\d{1,3}(?:\.\d{1,3}){3}"
)
# A statement that an error repeats, up to the error's next field.
_STATEMENT = (
    r"(?is)(?:\b(?:insert\s{1,9}(?:or \w{1,9} )?into|delete\s{1,9}from|update\s\S{1,200}\s{1,9}set"
    r"|select\s(?![a-z]{1,20} (?!from|as)[a-z])[^\n]{1,400}?\sfrom)\s"
    r"|\bLINE \d{1,9}: |\[SQL: ).*?(?=\n[A-Z\[(]\w{0,12}[: ]"
    r"(?<!VALUES )(?<!WHERE )(?<!FROM )(?<!SET )(?<!AND )| - [a-z]|\Z)"
)
# In a statement: a quoted name, a string (the group `text`) or a number.
_LITERAL = r"\"[^\"\n]{0,200}\"|'(?P<text>(?:[^']|'')*+)'?|(?<![\w$.?:])(?<!LINE )\d[\d.]*+(?!\w)"
# The closing quote is the one before a blank or punctuation, since drivers do not escape.
_QUOTED = (
    r"(?<![\w\\\]])(?P<quote>\\?[\"'])(?!\[')"
    r"(?P<value>(?:(?!(?P=quote)(?:[\s,.:;)\]}]|$))(?:\\.|[^\n]))*+)"
    r"(?P=quote)?"
)
# Where a value of unknown form ends: at the error's next field, or with the text.
_NEXT_FIELD = (
    r"(?=\n(?:[A-Z]{4,9}:|\[SQL|\(Background| {2,}at )|[, ] ?\"?(?:originalError|cause)\"?[:=]|\Z)"
)
_TYPE_NAME = r"(?:undefined|null|string|number|object|str|int|float|bool|list|dict|NoneType|an?)\b"


def _mask_literals(statement: re.Match[str]) -> str:
    return compiled(_LITERAL).sub(_mask_literal, statement[0])


def _mask_literal(found: re.Match[str]) -> str:
    if found[0].startswith('"'):  # a name
        return found[0]
    return MASK if found["text"] is None else f"'{MASK}'"


def _mask_quoted(found: re.Match[str]) -> str:
    """Mask a quoted row value. In a quoted message, mask the values that it quotes in turn."""
    before, value = text_before(found), found["value"]
    if compiled(_BEFORE_MESSAGE).search(before):  # an error inside JSON or a repr
        inner = compiled(_QUOTED).sub(mask_if(_is_row_value), value)
        return found[0].replace(value, inner, 1)
    return mask_value(found) if _is_row_value(found) else found[0]


def _is_row_value(found: re.Match[str]) -> bool:
    """Say whether a quoted text is a value, rather than a name or a keyword."""
    before, value = text_before(found), found["value"]
    if compiled(_BEFORE_COPIED_VALUE).search(before):
        return True
    if compiled(_NO_VALUE).fullmatch(value) or compiled(BEFORE_SQL_NAME).search(before):
        return False
    if not compiled(_KEYWORD_OR_NAME).fullmatch(value):
        return True
    # It could be either, so the words around it decide.
    if compiled(_BEFORE_OTHER_NAME).search(before):
        return False
    if compiled(_AFTER_NAME).match(found.string, found.end()):
        return False
    return bool(compiled(_BEFORE_VALUE).search(before))


def _mask_key(found: re.Match[str]) -> str:
    """Turn DuckDB's `key "a: 1, b: 2` into `key "a: ***`. Only the first is surely a name."""
    return f"{found['start']}{found['column'] or ''}{MASK}"


ROW_RULES = (
    # Key (email)=(VALUE) already exists
    Rule(
        (")=(", ") = ("),
        r"(?s)\) ?= ?\((?P<value>.*?)(?:\)(?= already exists| is not present| is still referenced"
        r"| is duplicated| conflicts with)|\)?\.?" + _NEXT_FIELD + ")",
        mask_value,
    ),
    # Failing row contains (VALUE)
    Rule(
        (" (",),  # PostgreSQL's DETAIL is in the server's language
        r"(?s)(?:Failing row contains|key value is"
        r"|DETAIL ?: [^\n()\"]{1,60}?(?= \([^\n=]{0,999}\)\.))"
        rf" \((?P<value>.*?)(?:\)\.?)?{_NEXT_FIELD}",
        mask_value,
    ),
    # The quotes of PostgreSQL's German and French messages: »VALUE«, « VALUE »
    Rule(("«",), r"(?s): (?:»|« )(?P<value>[^«»]*?) ?[«»]", mask_value),
    # DuckDB, on a CSV file: Original Line: VALUE
    Rule(("original line",), r"Original Line: (?P<value>.*)", mask_value),
    # [parameters: VALUE]
    Rule(
        ("param", "values", "bindings", "args", "json data", "input"),
        r"(?s)(?:\b(?:[Pp]arameters|[Pp]arams|values|args)\\?[\"']?[:=] ?|JSON data, line \d{1,9}: "
        rf"|\bInput: |parameter \$\d{{1,5}} = )(?P<value>.+?)\]?{_NEXT_FIELD}",
        mask_value,
    ),
    # pydantic: input_value=VALUE
    Rule(("input_value=",), r"input_value=(?P<value>.*?)(?:, input_type=|(?m:$))", mask_value),
    # DuckDB: Duplicate key "id: VALUE" violates
    Rule(
        ("key",),
        r"(?s)(?P<start>\b[Kk]ey \")(?P<column>\w{1,64}: )?.*?"
        r"(?=\" (?:violates|does not exist|is still)|\"?\Z)",
        _mask_key,
    ),
    # invalid input syntax for type integer: "VALUE"
    Rule(
        ("syntax for", "value", "with text", "convert string", "literal", "range", "format"),
        r"(?s)(?:(?:(?:syntax|value) for [^:\n]{1,100}|literal|out of range|format): \""
        r"|(?:with text|[A-Z] with value) '"
        r"|convert string ['\"])(?P<value>.*?)"
        rf"(?:['\"](?= to [A-Z]|, expected format| when casting| can't be cast"
        r"| (?:in|for|at) (?:table|column|character))"
        rf"|['\"]?{_NEXT_FIELD})",
        mask_value,
    ),
    # JavaScript: Unexpected token VALUE is not valid JSON
    Rule(
        ("is not valid json",),
        r"(?s)Unexpected token (?P<value>.{1,200}?) is not valid JSON",
        mask_value,
    ),
    # The literals of a statement
    Rule(
        ("insert", "delete", "update", "select", "line ", "[sql"),
        _STATEMENT,
        _mask_literals,
    ),
    # Any other text in quotes
    Rule(("'", '"'), _QUOTED, _mask_quoted),
    # with value VALUE, Received VALUE
    Rule(
        ("value", "received"),
        r"(?:\bwith value:?|\b[Vv]alue(?= -?\d)|Received(?: type \w{1,9})?) \(?"
        r"(?P<value>(?!type |undefined|null|an instance)[^\s\"'()]+)",
        mask_value,
    ),
    # violation: users.id = VALUE; expected a number, got VALUE
    Rule(
        ("violation", ", got"),
        rf"(?:violation: [\w.]{{1,128}} = |, got (?!{_TYPE_NAME}))"
        r"(?P<value>[^\s\"']+)",
        mask_value,
    ),
)
