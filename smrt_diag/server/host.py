"""What whoever starts a server chooses, and how much of it a call receives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from smrt_diag.connection.settings import project_root
from smrt_diag.tools.arguments import SchemaArguments


@dataclass(frozen=True, kw_only=True)
class Host:
    """A server's project and database. If it is `pinned`, no caller can choose others."""

    project: Path
    pinned: bool
    defaults: SchemaArguments = field(repr=False)  # a URL may hold a password

    def arguments_for(self, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """Return the arguments that the host adds to a call, by their Python names.

        `chosen` holds whichever of the project, database and schema the caller has named itself.
        A call about another project gets only the time limit, and may import nothing.
        """
        arguments: dict[str, Any] = {"allow_import": "never"}
        if "project" not in chosen or self._is_own_project(chosen["project"]):
            arguments |= {**self.defaults, "project": self.project}
        else:
            arguments["timeout"] = self.defaults.get("timeout")
        if "db_url" in chosen:
            arguments.pop("db_type", None)  # it is the engine of the host's URL
        return {
            name: value
            for name, value in arguments.items()
            if value is not None and name not in chosen
        }

    def _is_own_project(self, folder: object) -> bool:
        return isinstance(folder, str) and project_root(folder) == self.project
