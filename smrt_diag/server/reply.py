"""An envelope in the two forms that a server sends."""

import json
from typing import Any, NamedTuple

from smrt_diag.envelope import Envelope
from smrt_diag.tools.budget import compact_json


class Reply(NamedTuple):
    """An envelope as plain JSON data, and as the text of that data."""

    envelope: dict[str, Any]
    text: str

    @classmethod
    def of(cls, envelope: Envelope[Any] | dict[str, Any]) -> "Reply":
        text = compact_json(dict(envelope))
        return cls(json.loads(text), text)
