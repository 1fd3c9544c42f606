"""Read-only database diagnostics: does the database match the code, and what is wrong with it?

Each tool is a function that returns an `Envelope`. Everything loads on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_MODULES = {
    "Envelope": "envelope",
    "assert_no_drift": "schema.testing",
}

if TYPE_CHECKING:
    from smrt_diag.envelope import Envelope as Envelope
    from smrt_diag.schema.testing import assert_no_drift as assert_no_drift
    from smrt_diag.schema.tools import schema_diff as schema_diff
else:

    def _tools() -> dict[str, object]:
        entries = import_module("smrt_diag.catalog").BUILT_IN.values()
        return {entry.function_name: entry for entry in entries}

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return getattr(import_module(f"smrt_diag.{_MODULES[name]}"), name)
        if entry := _tools().get(name):
            return entry.load()
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted([*_MODULES, *_tools(), "__version__"])
