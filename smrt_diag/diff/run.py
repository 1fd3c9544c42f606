"""The main job: comparing a live database with its declared schema."""

from contextlib import closing

from smrt_diag.change import Change
from smrt_diag.codes import Diagnostic, calls
from smrt_diag.codes import schema as codes
from smrt_diag.connection.context import Context
from smrt_diag.dialect import Session
from smrt_diag.diff.compare.judge import Judge
from smrt_diag.diff.compare.schemas import compare
from smrt_diag.diff.disclosure import Disclosure
from smrt_diag.diff.options import DiffOptions
from smrt_diag.diff.report import Report, Step
from smrt_diag.diff.scope import Scope
from smrt_diag.errors import NothingDeclaredError
from smrt_diag.model import Name, Schema
from smrt_diag.redact import scrub_data
from smrt_diag.sources.declared import Declaration, DeclaredSource
from smrt_diag.sources.kinds import choose_source
from smrt_diag.speller import Speller
from smrt_diag.system.background import in_background
from smrt_diag.text.wording import count


def diff_schema(context: Context, options: DiffOptions) -> Report:
    """Compare the context's database with its source, or raise a `DiagError`."""
    context.database  # noqa: B018 - "no database" is said before any fault of the source
    # Loaded before connecting: importing models can take long, and must hold no snapshot.
    source = choose_source(context).load(context)
    with closing(source), context.connect() as session:
        return diff_session(context, session, source, options)


def diff_session(
    context: Context, session: Session, source: DeclaredSource, options: DiffOptions
) -> Report:
    """Compare a database that is open with a source that is loaded, and may serve many such."""
    with in_background(session.read_schema) as wait_for_live:
        declaration = source.declare(session, wait_for_live, context.limits)
        live = wait_for_live()
    return _Diff(context, session, source, options).report(declaration, live)


class _Diff:
    def __init__(
        self, context: Context, session: Session, source: DeclaredSource, options: DiffOptions
    ) -> None:
        self.context, self.session, self.source = context, session, source
        self.options = options.over(context.settings)
        self.dialect = session.dialect

    def report(self, declaration: Declaration, live: Schema) -> Report:
        declared, source = declaration.schema, self.source
        scope = self._scope(declared, live)
        speller = self.dialect.speller(declared, live)
        judge = Judge(lambda questions: self.session.settle(questions, declared, live))
        changes, undecided, compared = compare(scope, speller, judge)
        self._tell_drift_from_notes(changes)
        steps = self._plan(changes, speller)
        for note in declaration.notes:
            if scope.is_wanted(Name(live.default_schema, note.table)):
                changes.append(note)
        disclosure = Disclosure(source, speller)
        disclosure.conceal(changes)
        unchecked = [disclosure.shown_gap(gap) for gap in (*scope.unchecked, *undecided)]
        return Report(
            self.context.header(self.session),
            self.dialect.title,
            source.label,
            source.provenance,
            changes,
            steps,
            compared,
            scope.ignored,
            unchecked,
            self._diagnostics(len(unchecked)),
            source.boot,
        )

    def _scope(self, declared: Schema, live: Schema) -> Scope:
        include, exclude = self.options.include, self.options.exclude
        scope = Scope(self.dialect, declared, live, include, exclude)
        if not (scope.declared.tables or scope.declared.objects or scope.unchecked):
            filters = " that passes the include and exclude filters" if include or exclude else ""
            raise NothingDeclaredError(f"{self.source.label} declares nothing{filters}")
        return scope

    def _tell_drift_from_notes(self, changes: list[Change]) -> None:
        for change in changes:
            change.note = self.source.excuse(change, self.dialect.name)
            change.drift = (change.drift or bool(self.options.strict)) and not change.note

    def _plan(self, changes: list[Change], speller: Speller) -> list[Step]:
        """Give each drift its SQL or advisory. A clean diff does not even import the planner."""
        if not any(change.drift for change in changes):
            return []
        from smrt_diag.diff.compare.renames import hint_renames
        from smrt_diag.diff.repair.planner import Planner
        from smrt_diag.diff.repair.preflight import preflight

        hint_renames(changes)
        steps = Planner(speller, self.source).plan(changes)
        if self.options.preflight:
            preflight(changes, self.session, speller)
        return steps

    def _diagnostics(self, unchecked: int) -> list[Diagnostic]:
        diagnostics = list(self.source.diagnostics)
        if self.session.is_snapshot:
            message = f"{self.context.database.target.display_url} was read from a private copy"
            diagnostics.append(calls.DATABASE_SNAPSHOT.diagnostic(message))
        if unchecked:
            message = f"{count(unchecked, 'object')} could not be checked; see coverage.unchecked"
            diagnostics.append(codes.DIFF_INCOMPLETE.diagnostic(message))
        scrubbed: list[Diagnostic] = scrub_data(diagnostics)
        return scrubbed
