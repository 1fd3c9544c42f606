"""Options that commands share."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import click

from smrt_diag.cli.output import refuse_precious_file
from smrt_diag.errors import ArgumentError

F = TypeVar("F", bound=Callable[..., Any])


def _checked_output(context: click.Context, option: click.Parameter, path: Path | None) -> object:
    if path is None or str(path) in ("-", "/dev/stdout"):
        return None
    refuse_precious_file(path)
    return path


def each_beside_the_shell(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> list[object]:
    return [_beside_the_shell(context, option, text) for text in texts]


def _sources(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> object:
    sources = each_beside_the_shell(context, option, texts)
    return sources if len(sources) > 1 else next(iter(sources), None)


def _databases(context: click.Context, option: click.Parameter, urls: tuple[str, ...]) -> object:
    if len(urls) < 2:
        return next(iter(urls), None)
    if not any(parameter.name == "each_schema" for parameter in context.command.params):
        raise click.BadParameter("this command takes one database.")
    return list(urls)


def _values(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> object:
    pairs = [text.partition("=") for text in texts]
    if not all(name and sign for name, sign, _ in pairs):
        raise click.BadParameter("write it as NAME=VALUE.")  # not echoed: it may be a secret
    return {name.strip(): value for name, _, value in pairs}


def _beside_the_shell(context: click.Context, option: click.Parameter, text: str | None) -> object:
    """Relative paths start at the project root; with --project, the shell's folder is next."""
    project = context.params.get("project")
    if not (text and project):
        return text
    with suppress(OSError):  # too long for a file name, so a URL
        if Path(text).exists() and not Path(project, text).exists():
            return str(Path(text).absolute())
    return text


OPTIONS = {
    "db_url": click.option(
        "--db-url", metavar="URL", multiple=True, callback=_databases, help="Database URL or file."
    ),
    "db_type": click.option(
        "--db-type", metavar="ENGINE", help="The engine's URL scheme, if the URL has none."
    ),
    "project": click.option(
        "--project", metavar="DIR", is_eager=True, help="Project root. Default: current folder."
    ),
    "env_file": click.option(
        "--env-file", metavar="FILE", callback=_beside_the_shell, help="Read variables from it."
    ),
    "timeout": click.option(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="Time limit of each statement. Default: 10.",
    ),
    "schema": click.option(
        "--schema",
        metavar="SOURCE",
        multiple=True,
        callback=_sources,
        help="A manifest, .sql file, folder of migrations, module:attribute, or another database. "
        "Repeat it for several files, folders or model modules, in order.",
    ),
    "vars": click.option(
        "--var",
        "vars",
        metavar="NAME=VALUE",
        multiple=True,
        callback=_values,
        help="The value of a placeholder in the SQL files. Repeatable.",
    ),
    "python": click.option(
        "--python", metavar="PATH", help="Interpreter for models. Default: the project's .venv."
    ),
    "as_json": click.option("--json", "-j", "as_json", is_flag=True, help="Print JSON."),
    "output": click.option(
        "--output",
        "-o",
        type=click.Path(dir_okay=False, path_type=Path),
        callback=_checked_output,
        help="Write the result to this file.",
    ),
}


def options(*names: str) -> Callable[[F], F]:
    """Add shared options by name; the command receives them under those names."""

    def decorate(function: F) -> F:
        for name in reversed(names):
            function = OPTIONS[name](function)
        return function

    return decorate


def chosen_format(form: str | None, as_json: bool) -> str:
    """Return the format that --format and --json ask for."""
    if as_json and form not in (None, "json"):
        raise ArgumentError(f"--json and --format {form} contradict each other")
    return "json" if as_json else form or "text"


database_options = options("db_url", "db_type", "project", "env_file", "timeout")
output_options = options("as_json", "output")
