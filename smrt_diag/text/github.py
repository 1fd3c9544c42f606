"""GitHub Actions' workflow commands, which mark lines in a pull request."""

import posixpath
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from smrt_diag.text.escaping import printable_lines

_PLACE = re.compile(r"(?P<file>.+):(?P<line>\d+)")


class Annotation(NamedTuple):
    level: Literal["error", "warning", "notice"]
    title: str
    message: str
    place: str | None = None  # file:line, from the project's root


def render_annotations(annotations: Iterable[Annotation], folder: str) -> str:
    """Return one command a line. `folder` is the project's root within its repository."""
    return "".join(f"{_command(annotation, folder)}\n" for annotation in annotations)


def _command(annotation: Annotation, folder: str) -> str:
    properties = {}
    if place := _PLACE.match(annotation.place or ""):
        file = posixpath.normpath(posixpath.join(folder, place["file"]))
        properties = {"file": file, "line": place["line"]}
    properties["title"] = annotation.title
    settings = ",".join(f"{name}={_property(value)}" for name, value in properties.items())
    return f"::{annotation.level} {settings}::{_data(annotation.message)}"


def _data(text: str) -> str:
    return "%0A".join(printable_lines(text.replace("%", "%25")))


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
