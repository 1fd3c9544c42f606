"""The SKILL.md folders that ship with smrt-diag."""

import re
from pathlib import Path

from smrt_diag import about
from smrt_diag.errors import ArgumentError
from smrt_diag.smrt.workspace.results import ReferenceFile, Skill

REVIEW_SKILL = "smrt-code-review"

# The packages that have a `skills` folder. A skill's paths start at its package.
_PACKAGES = (Path(about.__file__).parent, Path(__file__).parent)
_DESCRIPTION = re.compile(r"^description: (.+)$", re.MULTILINE)


def list_skills() -> list[Skill]:
    files = [file for package in _PACKAGES for file in package.glob("skills/*/SKILL.md")]
    return sorted(map(_describe, files), key=lambda skill: skill["name"])


def find_skill(name: str) -> Skill:
    """Return the skill of that name, or raise `ArgumentError`."""
    skills = {skill["name"]: skill for skill in list_skills()}
    if name not in skills:
        raise ArgumentError(f"name: no such skill; there are {' and '.join(skills)}")
    return skills[name]


def skill_text(path: str) -> str:
    """Return the text of a skill's file, by the path that its `Skill` gives."""
    file = next(package / path for package in _PACKAGES if (package / path).exists())
    return file.read_text(encoding="utf-8")


def reference_files(skill: Skill) -> list[ReferenceFile]:
    return [{"path": path, "content": skill_text(path)} for path in skill["references"]]


def whole_skill(name: str) -> str:
    """Return a skill with its references appended, for a reader who cannot open them."""
    skill = find_skill(name)
    paths = [skill["path"], *skill["references"]]
    return "\n".join(skill_text(path) for path in paths)


def _describe(file: Path) -> Skill:
    path = _relative_path(file)
    references = sorted(file.parent.glob("references/*.md"))
    return {
        "name": file.parent.name,
        "description": _DESCRIPTION.findall(skill_text(path))[0],
        "path": path,
        "references": [_relative_path(reference) for reference in references],
    }


def _relative_path(file: Path) -> str:
    package = next(package for package in _PACKAGES if file.is_relative_to(package))
    return file.relative_to(package).as_posix()
