"""The table of frameworks' config files, which can name the database."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from smrt_diag.connection.environment import Environment
from smrt_diag.connection.settings import is_present


class ConfiguredDatabase(NamedTuple):
    url: str | None = None
    db_type: str | None = None
    origin: str = ""  # the file, with any variable that it reads

    def __repr__(self) -> str:
        return f"ConfiguredDatabase(origin={self.origin!r})"  # the URL may hold a password


class ConfigReader(NamedTuple):
    """A kind of config file. Its module is imported only if the project has such a file."""

    section: str  # its key in the answer of the `config` tool
    file_names: tuple[str, ...]  # the first that exists is read
    setting: str  # the one that names the database, for messages
    module: str  # has `read_database`, `read_last_resort` and `read_whole`

    def find(self, root: Path) -> Path | None:
        return next((root / name for name in self.file_names if is_present(root / name)), None)

    def database(self, root: Path, environment: Environment) -> ConfiguredDatabase:
        """Return the database that the project's file names, with no URL if it names none."""
        return self._read("read_database", root, environment)

    def last_resort(self, root: Path, environment: Environment) -> ConfiguredDatabase:
        """Return the database that the framework uses where nothing names one."""
        return self._read("read_last_resort", root, environment)

    def _read(self, function: str, root: Path, environment: Environment) -> ConfiguredDatabase:
        path = self.find(root)
        if path is None:
            return ConfiguredDatabase()
        found: ConfiguredDatabase = resolve_name(f"{self.module}:{function}")(path, environment)
        return found

    def whole(self, root: Path, stand_in: str) -> Any:
        """Return the file's data, with `stand_in` for what only running it would tell."""
        path = self.find(root)
        return path and resolve_name(f"{self.module}:read_whole")(path, stand_in)


SMRT_CONFIG = ConfigReader(
    "smrtConfig",
    tuple(f"smrt.config.{end}" for end in ("js", "mjs", "cjs", "ts", "mts", "cts", "json")),
    "packages.cli.database.url in smrt.config",
    "smrt_diag.smrt.config.reader",
)
CONFIG_READERS = (SMRT_CONFIG,)
