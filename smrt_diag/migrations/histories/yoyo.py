"""yoyo: a migration runs after those that it says it depends on."""

import re
from graphlib import CycleError, TopologicalSorter

from smrt_diag.errors import SourceError
from smrt_diag.migrations.folder import Migration
from smrt_diag.migrations.scripts import Scripts


def arrange(scripts: Scripts) -> list[Migration]:
    found = scripts.by_layout()
    hooks = [m._replace(kind="callback") for m in found if m.name.startswith("post-apply")]
    by_name = {m.name: m for m in found if not m.name.startswith("post-apply")}
    needs = {
        name: [other for other in _depends(scripts.text(migration.file)) if other in by_name]
        for name, migration in by_name.items()
    }
    sorter = TopologicalSorter(needs)
    try:
        sorter.prepare()
    except CycleError as error:
        circle = ", ".join(error.args[1][1:])
        raise SourceError(f"the migrations {circle} depend on each other") from None
    places = {name: place for place, name in enumerate(by_name)}
    ordered: list[Migration] = []
    ready: list[str] = []
    while ready := sorted([*ready, *sorter.get_ready()], key=places.__getitem__):
        ordered.append(by_name[ready.pop(0)])
        sorter.done(ordered[-1].name)
    return ordered + hooks


def _depends(text: str) -> list[str]:
    if in_python := re.search(r"(?m)^__depends__\s*=\s*([\[{(][^\]})]*|.*)", text):
        return re.findall(r"""["']([^"']+)["']""", in_python[1])
    return " ".join(re.findall(r"(?m)^--\s*depends:(.*)", text)).split()
