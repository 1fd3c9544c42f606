"""What `describe`, `config` and `explain` answer."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from smrt_diag.codes import Severity
from smrt_diag.connection.provenance import DatabaseHeader


class ProjectFacts(TypedDict):
    name: str
    configFiles: list[str]


class DatabaseFacts(TypedDict):
    origin: str | None
    outranked: list[str]
    why: str
    version: NotRequired[str]
    systemTables: NotRequired[list[str]]


class SchemaFacts(TypedDict):
    kind: str
    label: str
    origin: str
    why: str


class Caveat(TypedDict):
    tools: list[str]
    why: str


class Description(DatabaseHeader, total=False):
    project: ProjectFacts
    database: DatabaseFacts
    schema: SchemaFacts | None
    unreliable: list[Caveat]


class Config(TypedDict):
    provenance: str
    key: str | None
    keys: list[str]
    value: Any


class CodeRecord(TypedDict):
    code: str
    area: str
    severity: Severity
    meaning: str
    nextStep: str


class GapRecord(TypedDict):
    subject: str
    detail: str
    instead: str


class Passage(TypedDict):
    page: str
    heading: str
    text: str


class Explanation(TypedDict):
    provenance: str
    codes: list[CodeRecord]
    notChecked: list[GapRecord]
    manual: list[Passage]
    truncated: bool
    index: NotRequired[dict[str, list[str]]]
