"""`smrt.tableNames` in the project's config, which moves classes to tables of other names."""

from pathlib import Path
from typing import Any

from smrt_diag.codes import registry as codes
from smrt_diag.connection.smrt_config import find_config
from smrt_diag.errors import DiagError
from smrt_diag.registry.manifests import read_json
from smrt_diag.textfiles import read_text


class TableNamesError(DiagError):
    code = codes.TABLE_NAMES_INVALID


def read_table_names(root: Path) -> dict[str, str]:
    """Return table names by qualified class name."""
    path = find_config(root)
    if path is None or "tableNames" not in (text := read_text(path, path.name)):
        return {}
    names = _from_json(path) if path.suffix == ".json" else _from_script(text, path.name)
    if names is None:
        return {}
    if not isinstance(names, dict) or not all(n and isinstance(n, str) for n in names.values()):
        raise TableNamesError(f"{path.name}: smrt.tableNames must map class names to table names")
    return names


def _from_json(path: Path) -> Any:
    section = read_json(path, path.name).get("smrt")
    return section.get("tableNames") if isinstance(section, dict) else None


def _from_script(text: str, label: str) -> Any:
    from smrt_diag.javascript.evaluator import Script
    from smrt_diag.javascript.syntax import first_error, line_of, parse
    from smrt_diag.javascript.values import UnknownValueError, member

    tree = parse(text.encode())
    if error := first_error(tree):
        raise TableNamesError(f"{label}:{line_of(error)} has a syntax error")
    script = Script(tree)
    try:
        return script.to_data(member(script.default_export(), "smrt", "tableNames"))
    except UnknownValueError as unknown:
        raise TableNamesError(
            f"{label}:{unknown.line or 1}: smrt.tableNames cannot be worked out, "
            f"because {unknown.reason}"
        ) from None
