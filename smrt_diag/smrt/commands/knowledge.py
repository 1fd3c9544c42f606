"""The `dev:knowledge-*` commands. Unlike the tools' answers, their output is never cut."""

from collections.abc import Callable, Mapping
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
from smrt_diag.smrt.workspace.markdown import code, code_items, impact_lines, problem_lines
from smrt_diag.smrt.workspace.reflection import index_record
from smrt_diag.smrt.workspace.results import NAME_KEYS, PackageScope
from smrt_diag.smrt.workspace.review import review_changes

commands: dict[str, click.Command] = {}  # by what follows "dev:knowledge-"

_base_option = click.option(
    "--base", "-b", default="HEAD", metavar="REF", help="Also what was committed since it forked."
)
_text_argument = click.argument("text", nargs=-1)
_focus_option = click.option("--focus", metavar="TEXT", help="What to concentrate on.")
_idea_option = click.option("--idea", metavar="TEXT", help="What is to be designed.")
_complete_option = click.option(
    "--complete", is_flag=True, help="Embed every doc; give whole records."
)


class _Result(NamedTuple):
    """What a command prints, in both formats, and its exit status."""

    data: Mapping[str, Any]
    markdown: str
    status: int = NOTHING_WRONG


def _command(
    suffix: str, default_format: str = "markdown"
) -> Callable[[Callable[..., _Result]], click.Command]:
    """Return a decorator that makes a function the command `dev:knowledge-<suffix>`.

    The function is given the project's index, `scope`, `package` and its own options. Its docstring
    is the command's help. The options for the project and the output are handled here.
    """

    def register(function: Callable[..., _Result]) -> click.Command:
        @click.command(f"dev:knowledge-{suffix}")
        @click.option(
            "--format",
            "-f",
            "output_format",
            type=click.Choice(["json", "markdown"], case_sensitive=False),
            default=default_format,
            show_default=True,
        )
        @click.option("--scope", type=click.Choice(get_args(PackageScope)), default="project")
        @click.option("--package", metavar="NAME", help="Part of a package's name, or its folder.")
        @options("project", "as_json", "output")
        @wraps(function)
        def run(
            output_format: str,
            project: str | None,
            as_json: bool,
            output: Path | None,
            **arguments: Any,
        ) -> int:
            with progress("Reading the project"):
                result = function(WorkspaceIndex(project_root(project)), **arguments)
            if as_json or output_format == "json":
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
    sections = {}
    for selected in packages:
        heading = f"{code(selected.name)} in {code(selected.directory)}"
        labels = [model.label for model in selected.models]
        sections[heading] = code_items(labels) or ["No objects."]
    return _Result(record, _document(index, "Knowledge index", sections))


@_command("check")
@click.option("--changed", is_flag=True, help="Check wording and numbers only in changed files.")
@click.option("--strict", is_flag=True, help="Count anything stale as an error.")
def _check(
    index: WorkspaceIndex, scope: PackageScope, package: str | None, changed: bool, strict: bool
) -> _Result:
    """Check agent docs, artifacts and manifests against the source. Exits 1 on an error."""
    packages = index.select(scope, package)
    result = check_freshness(index, packages, changed=changed, strict=strict)
    counts = f"errors: {result['errorCount']}, warnings: {result['warningCount']}"
    verdict = "passed" if result["ok"] else "failed"
    title = f"Knowledge check {verdict} ({counts})"
    return _Result(
        data={**result, "diagnostics": index.diagnostics},
        markdown=_document(index, title, {"Issues": problem_lines(result["issues"])}),
        status=NOTHING_WRONG if result["ok"] else FOUND_PROBLEMS,
    )


@_command("diff")
@_base_option
def _diff(index: WorkspaceIndex, scope: PackageScope, package: str | None, base: str) -> _Result:
    """List the changed files, and the packages, tables and columns that they touch."""
    packages = index.select(scope, package)
    changes = index.repository.changes(base)  # without git, "nothing changed" would be untrue
    files = [file for file in changes.files if index.owner(file) in packages]
    owners = {index.owner(file) for file in files}
    changed_packages = [selected.name for selected in packages if selected in owners]
    impacts = review_changes(index, scope, files, base).impacts
    sections = {
        f"Changed files: {len(changes.files)}": code_items(changes.files) or ["None."],
        f"Changed packages: {len(changed_packages)}": code_items(changed_packages),
        "Tables and columns": list(impact_lines(impacts)),
    }
    data = {
        "provenance": STATIC,
        "base": base,
        "changedFiles": changes.files,
        "changedPackages": changed_packages,
        "schemaImpact": impacts,
        "index": index_record(index, index.packages, complete=True),
    }
    return _Result(data, _document(index, f"Changes since {code(base)}", sections))


@_command("review-context")
@_text_argument
@_focus_option
@_idea_option
@_base_option
@_complete_option
def _review(
    index: WorkspaceIndex, text: tuple[str, ...], focus: str | None, **arguments: Any
) -> _Result:
    """Print the context for a review of the changed files. TEXT is the focus."""
    return _context(index, task="review", focus=" ".join(text) or focus, **arguments)


@_command("architecture-context")
@_text_argument
@_idea_option
@_focus_option
@_complete_option
def _design(
    index: WorkspaceIndex, text: tuple[str, ...], idea: str | None, **arguments: Any
) -> _Result:
    """Print the context for a design. TEXT is the idea."""
    return _context(index, task="architecture", idea=" ".join(text) or idea, **arguments)


def _context(index: WorkspaceIndex, complete: bool, **arguments: Any) -> _Result:
    """Build a context that is never cut. `arguments` are the other fields of its `Request`."""
    request = Request(detail="complete" if complete else "full", max_chars=None, **arguments)
    context = build_context(index, request)
    return _Result(context, context["promptBundle"]["contextMarkdown"])


def _document(index: WorkspaceIndex, title: str, sections: Mapping[str, list[str]]) -> str:
    """Return a Markdown page: the index's diagnostics, then each section that has lines."""
    all_sections = {"Diagnostics": problem_lines(index.diagnostics), **sections}
    blocks = [f"# {title}"]
    for heading, lines in all_sections.items():
        if lines:
            blocks.append(f"## {heading}")
            blocks.append("\n".join(lines))
    return "\n\n".join(blocks) + "\n"
