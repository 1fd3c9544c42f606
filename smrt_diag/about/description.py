"""Working out what the other tools would look at, and what would mislead them."""

from pkgutil import resolve_name

from smrt_diag.about.results import Caveat, DatabaseFacts, Description, ProjectFacts, SchemaFacts
from smrt_diag.codes import Diagnostic, calls
from smrt_diag.connection.config_files import CONFIG_READERS
from smrt_diag.connection.context import Context
from smrt_diag.connection.provenance import DatabaseHeader, not_connected
from smrt_diag.connection.settings import OWN_FILE, PYPROJECT
from smrt_diag.dialect import Session
from smrt_diag.errors import DiagError, NoDatabaseError
from smrt_diag.migrations.table import HISTORIES
from smrt_diag.sources.kinds import choose_source
from smrt_diag.tools import table
from smrt_diag.tools.answer import Answer

# Functions that take the project's folder, and return its name or None.
_PROJECT_NAMES = ("smrt_diag.smrt.manifests.packages:package_name",)

_DATABASE_ORDER = (
    "The first that is set wins: dbUrl, SMRT_DEV_DB_URL, smrt.config, the settings, DATABASE_URL, "
    "s-m-r-t's local profile."
)
_WHY_THIS_SCHEMA = {
    "argument": "It was given as an argument.",
    "config": "No argument names one, and the settings do.",
    "found": "Neither an argument nor the settings name one, and this is the project's only SQL.",
    "default": "Neither an argument nor the settings name one.",
}


def describe_project(context: Context) -> Answer[Description]:
    """Describe each part that can be described, whatever is wrong with the others."""
    describer = _Describer(context)
    header, database = describer.database()
    schema = describer.schema()
    data: Description = {
        **header,
        "project": describer.project(),
        "database": database,
        "schema": schema,
        "unreliable": describer.caveats,
    }
    return Answer(ok=describer.ok, diagnostics=describer.diagnostics, data=data)


class _Describer:
    """Describes one part at a time, and collects what is wrong with each."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.ok = True
        self.diagnostics: list[Diagnostic] = []
        self.caveats: list[Caveat] = []

    def project(self) -> ProjectFacts:
        root = self.context.root
        files = [
            *(reader.find(root) for reader in CONFIG_READERS),
            root / OWN_FILE,
            root / PYPROJECT,
        ]
        names = (resolve_name(function)(root) for function in _PROJECT_NAMES)
        return {
            "name": next(filter(None, names), root.name),
            "configFiles": [path.name for path in files if path and path.exists()],
        }

    def database(self) -> tuple[DatabaseHeader, DatabaseFacts]:
        origins = self.context.database_origins()
        facts: DatabaseFacts = {
            "origin": origins[0] if origins else None,
            "outranked": origins[1:],
            "why": _DATABASE_ORDER,
        }
        header = not_connected()
        try:
            target = self.context.database.target
            header["databaseType"] = target.engine
            header["displayUrl"] = target.display_url
            with self.context.connect() as session:
                header = self.context.header(session)
                facts["version"] = ".".join(map(str, session.version))
                facts["systemTables"] = self._system_tables(session)
        except DiagError as error:
            self._fail("database", error)
        return header, facts

    def schema(self) -> SchemaFacts | None:
        try:
            choice = choose_source(self.context)
            for caveat in choice.caveats(self.context):
                self._distrust(table.names_reading(caveat.input), caveat.why)
        except DiagError as error:
            self._fail("schema", error)
            return None
        return {
            "kind": choice.kind.name,
            "label": choice.label,
            "origin": choice.named.origin,
            "why": _WHY_THIS_SCHEMA[choice.named.origin],
        }

    def _system_tables(self, session: Session) -> list[str]:
        if session.is_snapshot:
            self._distrust(table.names_reading("database"), calls.DATABASE_SNAPSHOT.meaning)
        readers = [entry for entry in table.BUILT_IN.values() if entry.tables]
        names = [name for entry in readers for name in entry.tables]
        names += [history.tables[0] for history in HISTORIES if history.has_own_check]
        found = session.find_tables(names)
        if idle := [entry.name for entry in readers if found.keys().isdisjoint(entry.tables)]:
            self._distrust(idle, "The database lacks the tables that these read.")
        return sorted(found)

    def _distrust(self, tools: list[str], why: str) -> None:
        self.caveats.append({"tools": tools, "why": why})

    def _fail(self, broken: table.Input, error: DiagError) -> None:
        if not isinstance(error, NoDatabaseError):
            self.ok = False
        if error.diagnostic() not in self.diagnostics:
            self.diagnostics.append(error.diagnostic())
            self._distrust(table.names_reading(broken), str(error))
