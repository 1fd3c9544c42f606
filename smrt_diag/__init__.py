"""Read-only database diagnostics: does the database match the code, and what is wrong with it?"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for entry in import_module("smrt_diag.catalog").BUILT_IN.values():
            if entry.function_name == name:
                return entry.load()
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
