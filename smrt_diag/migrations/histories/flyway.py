"""Flyway: versioned (`V1__`), baseline (`B5__`) and repeatable (`R__`) files."""

import re
from pathlib import Path

Version = tuple[int, ...]

_NUMBERED = re.compile(r"([vb])(\d+(?:[._]\d+)*)__")


def order(home: Path, files: list[Path]) -> list[Path]:
    """Versions hold across folders, the last baseline replaces those up to it, and R__ is last."""
    versions: dict[Path, Version] = {}
    baselines: dict[Path, Version] = {}
    repeatable, others = [], []
    for file in files:
        name = file.name.lower()
        if numbered := _NUMBERED.match(name):
            kind = baselines if numbered[1] == "b" else versions
            kind[file] = tuple(int(part) for part in re.split("[._]", numbered[2]))
        elif name.startswith("r__"):
            repeatable.append(file)
        else:
            others.append(file)
    versioned = sorted(versions, key=lambda file: versions[file])
    if baselines:
        baseline = max(baselines, key=lambda file: baselines[file])
        later = [file for file in versioned if versions[file] > baselines[baseline]]
        versioned = [baseline, *later]
    return [*others, *versioned, *sorted(repeatable, key=lambda file: file.name)]
