"""The main job: hold a live database against its declared schema."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from smrt_diag.change import Change
from smrt_diag.codes import Diagnostic, calls
from smrt_diag.codes import schema as codes
from smrt_diag.connection.provenance import LIVE_DATABASE
from smrt_diag.connection.resolve import NotConfigured, Resolved, limits_for, resolve_database
from smrt_diag.connection.settings import Settings, load_settings, project_root
from smrt_diag.dialect import Limits, Session, Target, load_dialect
from smrt_diag.diff.compare.judge import Judge
from smrt_diag.diff.compare.schemas import compare
from smrt_diag.diff.options import DiffOptions
from smrt_diag.diff.report import Report
from smrt_diag.diff.scope import Scope
from smrt_diag.errors import ArgumentError, DiagError, SourceError
from smrt_diag.model import Name, Schema
from smrt_diag.redact import scrub, scrub_data, scrub_sql
from smrt_diag.sources.declared import DeclaredSource
from smrt_diag.sources.kinds import choose_source, load_source
from smrt_diag.system.background import in_background
from smrt_diag.text.wording import count


class NoDatabaseError(DiagError):
    code = calls.RUNTIME_CONNECTION_UNAVAILABLE


class NothingDeclaredError(SourceError):
    code = codes.NOTHING_DECLARED


def diff_schema(options: DiffOptions) -> Report:
    """Compare, or raise the `DiagError` that says why there is no answer."""
    root = project_root(options.project)
    settings = load_settings(root)
    database = resolve_database(
        root, db_url=options.db_url, db_type=options.db_type, env_file=options.env_file
    )
    if isinstance(database, NotConfigured):
        raise NoDatabaseError(database.diagnostic["message"])
    return _Diff(root, settings, options, database).run()


class _Diff:
    def __init__(self, root: Path, settings: Settings, options: DiffOptions, database: Resolved):
        self.options, self.settings, self.database = options, settings, database
        self.limits = limits_for(options.timeout)
        self.dialect = load_dialect(database.target.engine)
        # Loaded before connecting: importing models can take long, and must hold no snapshot.
        choice = choose_source(root, settings, options.schema)
        loaded = load_source(choice, root, self.dialect.name, options, settings)
        self.other = loaded if isinstance(loaded, Target) else None
        self.source = (
            DeclaredSource(choice.label, LIVE_DATABASE) if isinstance(loaded, Target) else loaded
        )

    def run(self) -> Report:
        with ExitStack() as stack:
            if self.other:
                other_schema = stack.enter_context(in_background(self._other_reader(self.other)))
            session = stack.enter_context(self.database.open(self.limits))
            if self.other:
                live = session.read_schema()
                declared = other_schema()
                self._refuse_unlike_schemas(self.other, declared, live)
            else:
                declared, live = self._boot_beside(session)
            return self._report(session, declared, live)

    def _other_reader(self, other: Target) -> Callable[[], Schema]:
        if other.engine != self.dialect.name:
            raise ArgumentError(
                f"the schema source is a {other.engine} database, but the live one is "
                f"{self.dialect.name}; only databases of one engine can be compared"
            )
        return lambda: _read_other(other, self.limits, self.source.diagnostics)

    def _refuse_unlike_schemas(self, other: Target, declared: Schema, live: Schema) -> None:
        chosen = other.search_path or self.database.target.search_path
        if chosen and declared.default_schema != live.default_schema:
            raise ArgumentError(
                f"the URLs name different schemas ({declared.default_schema} and "
                f"{live.default_schema}), but objects are matched by their qualified names"
            )

    def _boot_beside(self, session: Session) -> tuple[Schema, Schema]:
        with in_background(session.read_schema) as live:
            declared = self.source.build(self.dialect, session.version, live, self.limits)
            declared.unchecked += self.source.unchecked
            return declared, live()

    def _report(self, session: Session, declared: Schema, live: Schema) -> Report:
        options, settings, source = self.options, self.settings, self.source
        include, exclude = options.include or settings.include, options.exclude or settings.exclude
        scope = Scope(self.dialect, declared, live, include, exclude)
        if not (scope.declared.tables or scope.declared.objects or scope.unchecked):
            filters = " that passes the include and exclude filters" if include or exclude else ""
            raise NothingDeclaredError(f"{source.label} declares nothing{filters}")
        speller = self.dialect.speller(declared, live)
        judge = Judge(lambda questions: session.settle(questions, declared, live))
        changes, undecided, compared = compare(scope, speller, judge)
        self._weigh(changes)
        steps = []
        if any(change.drift for change in changes):
            from smrt_diag.diff.compare.renames import hint_renames
            from smrt_diag.diff.repair.planner import Planner
            from smrt_diag.diff.repair.preflight import preflight

            hint_renames(changes)
            steps = Planner(speller, source).plan(changes)
            if options.preflight:
                preflight(changes, session, speller)
        changes += (
            n
            for n in source.notes(self.dialect.name)
            if scope.is_wanted(Name(live.default_schema, n.table))
        )
        for change in changes:
            change.expected = change.expected and scrub_sql(change.expected)
            change.actual = change.actual and scrub_sql(change.actual)
        unchecked = [g._replace(reason=scrub(g.reason)) for g in (*scope.unchecked, *undecided)]
        return Report(
            self.database.header(session),
            self.dialect.title,
            source.label,
            source.provenance,
            changes,
            steps,
            compared,
            scope.ignored,
            unchecked,
            self._diagnostics(session, len(unchecked)),
            source.boot,
        )

    def _weigh(self, changes: list[Change]) -> None:
        strict = self.settings.strict if self.options.strict is None else self.options.strict
        for change in changes:
            change.note = self.source.excuse(change, self.dialect.name)
            change.drift = (change.drift or strict) and not change.note

    def _diagnostics(self, session: Session, unchecked: int) -> list[Diagnostic]:
        diagnostics = list(self.source.diagnostics)
        if session.is_snapshot:
            diagnostics.append(_snapshot_notice(self.database.target))
        if unchecked:
            message = f"{count(unchecked, 'object')} could not be checked; see coverage.unchecked"
            diagnostics.append(codes.DIFF_INCOMPLETE.diagnostic(message))
        scrubbed: list[Diagnostic] = scrub_data(diagnostics)
        return scrubbed


def _read_other(target: Target, limits: Limits, diagnostics: list[Diagnostic]) -> Schema:
    try:
        with load_dialect(target.engine).open(target, limits) as session:
            if session.is_snapshot:
                diagnostics.append(_snapshot_notice(target))
            return session.read_schema()
    except DiagError as error:
        raise DiagError(f"the schema source: {error}", error.code) from None


def _snapshot_notice(target: Target) -> Diagnostic:
    return calls.DATABASE_SNAPSHOT.diagnostic(f"{target.display_url} was read from a private copy")
