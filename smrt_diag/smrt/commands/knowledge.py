"""The `dev:knowledge-*` commands. Unlike the tools' answers, their output is never cut."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple, get_args

import click

from smrt_diag.cli.options import options
from smrt_diag.cli.output import FOUND_PROBLEMS, NOTHING_WRONG, emit, emit_json, progress
from smrt_diag.connection.provenance import STATIC
from smrt_diag.connection.settings import project_root
from smrt_diag.redact import scrub_data
from smrt_diag.smrt.workspace.context import Request, build_context
from smrt_diag.smrt.workspace.freshness import check_freshness
from smrt_diag.smrt.workspace.index import WorkspaceIndex
from smrt_diag.smrt.workspace.markdown import code, impact_lines, problem_lines
from smrt_diag.smrt.workspace.reflection import index_record
from smrt_diag.smrt.workspace.results import NAME_KEYS, PackageScope
from smrt_diag.smrt.workspace.review import review_changes

commands: dict[str, click.Command] = {}

_base = click.option(
    "--base", "-b", default="HEAD", metavar="REF", help="Also what was committed since it forked."
)
_text = click.argument("text", nargs=-1)
_focus = click.option("--focus", metavar="TEXT", help="What to concentrate on.")
_idea = click.option("--idea", metavar="TEXT", help="What is to be designed.")
_complete = click.option("--complete", is_flag=True, help="Embed every doc; give whole records.")


class _Result(NamedTuple):
    data: Mapping[str, Any]
    markdown: str
    status: int = NOTHING_WRONG


def _command(
    suffix: str, default_format: str = "markdown"
) -> Callable[[Callable[..., _Result]], click.Command]:
    """Register a function of the index, with the options that all of these commands share."""

    def register(function: Callable[..., _Result]) -> click.Command:
        @click.command(f"dev:knowledge-{suffix}")
        @click.option(
            "--format",
            "-f",
            "form",
            type=click.Choice(["json", "markdown"], case_sensitive=False),
            default=default_format,
            show_default=True,
        )
        @click.option("--scope", type=click.Choice(get_args(PackageScope)), default="project")
        @click.option("--package", metavar="NAME", help="Part of a package's name, or its folder.")
        @options("project", "as_json", "output")
        @wraps(function)
        def run(
            form: str, project: str | None, as_json: bool, output: Path | None, **arguments: Any
        ) -> int:
            with progress("Reading the project"):
                result = function(WorkspaceIndex(project_root(project)), **arguments)
            if as_json or form == "json":
                emit_json(scrub_data(result.data, NAME_KEYS), output)
            else:
                emit(result.markdown, output)
            return result.status

        commands[suffix] = run
        return run

    return register


@_command("index", default_format="json")
def _index(index: WorkspaceIndex, scope: PackageScope, package: str | None) -> _Result:
    """Print the index of the workspace's packages and their models."""
    packages = index.select(scope, package)
    record = index_record(index, packages, complete=True)
    sections = {
        f"{code(found.name)} in {code(found.directory)}": (
            _items(model.label for model in found.models) or ["No objects."]
        )
        for found in packages
    }
    return _Result(record, _document(index, "Knowledge index", sections))


@_command("check")
@click.option("--changed", is_flag=True, help="Check wording and numbers only in changed files.")
@click.option("--strict", is_flag=True, help="Count anything stale as an error.")
def _check(
    index: WorkspaceIndex, scope: PackageScope, package: str | None, **switches: bool
) -> _Result:
    """Check agent docs, artifacts and manifests against the source. Exits 1 on an error."""
    result = check_freshness(index, index.select(scope, package), **switches)
    counts = f"errors: {result['errorCount']}, warnings: {result['warningCount']}"
    title = f"Knowledge check {'passed' if result['ok'] else 'failed'} ({counts})"
    return _Result(
        {**result, "diagnostics": index.diagnostics},
        _document(index, title, {"Issues": problem_lines(result["issues"])}),
        NOTHING_WRONG if result["ok"] else FOUND_PROBLEMS,
    )


@_command("diff")
@_base
def _diff(index: WorkspaceIndex, scope: PackageScope, package: str | None, base: str) -> _Result:
    """List the changed files, and the packages, tables and columns that they touch."""
    packages = index.select(scope, package)
    changes = index.repository.changes(base)  # without git, "nothing changed" would be untrue
    files = [file for file in changes.files if index.owner(file) in packages]
    owners = set(map(index.owner, files))
    changed = [found.name for found in packages if found in owners]
    impacts = review_changes(index, scope, files, base).impacts
    sections = {
        f"Changed files: {len(changes.files)}": _items(changes.files) or ["None."],
        f"Changed packages: {len(changed)}": _items(changed),
        "Tables and columns": list(impact_lines(impacts)),
    }
    data = {
        "provenance": STATIC,
        "base": base,
        "changedFiles": changes.files,
        "changedPackages": changed,
        "schemaImpact": impacts,
        "index": index_record(index, index.packages, complete=True),
    }
    return _Result(data, _document(index, f"Changes since {code(base)}", sections))


@_command("review-context")
@_text
@_focus
@_idea
@_base
@_complete
def _review(
    index: WorkspaceIndex, text: tuple[str, ...], focus: str | None, **arguments: Any
) -> _Result:
    """Print the context for a review of the changed files. TEXT is the focus."""
    return _context(index, task="review", focus=" ".join(text) or focus, **arguments)


@_command("architecture-context")
@_text
@_idea
@_focus
@_complete
def _design(
    index: WorkspaceIndex, text: tuple[str, ...], idea: str | None, **arguments: Any
) -> _Result:
    """Print the context for a design. TEXT is the idea."""
    return _context(index, task="architecture", idea=" ".join(text) or idea, **arguments)


def _context(index: WorkspaceIndex, complete: bool, **arguments: Any) -> _Result:
    request = Request(detail="complete" if complete else "full", max_chars=None, **arguments)
    context = build_context(index, request)
    return _Result(context, context["promptBundle"]["contextMarkdown"])


def _items(names: Iterable[str]) -> list[str]:
    return [f"- {code(name)}" for name in names]


def _document(index: WorkspaceIndex, title: str, sections: Mapping[str, list[str]]) -> str:
    sections = {"Diagnostics": problem_lines(index.diagnostics), **sections}
    blocks = ("\n".join([f"## {name}", "", *lines]) for name, lines in sections.items() if lines)
    return "\n\n".join([f"# {title}", *blocks]) + "\n"
