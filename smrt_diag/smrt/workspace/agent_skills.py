"""The SKILL.md folders that ship inside this package."""

import re
from pathlib import Path

from smrt_diag.errors import ArgumentError
from smrt_diag.smrt.workspace.results import ReferenceFile, Skill

REVIEW_SKILL = "smrt-code-review"

_PACKAGE = Path(__file__).parent
_DESCRIPTION = re.compile(r"^description: (.+)$", re.MULTILINE)


def list_skills() -> list[Skill]:
    return [_describe(path) for path in sorted(_PACKAGE.glob("skills/*/SKILL.md"))]


def find_skill(name: str) -> Skill:
    """Return the skill of that name, or raise `ArgumentError`."""
    skills = {skill["name"]: skill for skill in list_skills()}
    if name not in skills:
        raise ArgumentError(f"name: no such skill; there are {' and '.join(skills)}")
    return skills[name]


def skill_text(path: str) -> str:
    """Return the text of a skill's file, by the path that its `Skill` gives."""
    return (_PACKAGE / path).read_text(encoding="utf-8")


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
    return file.relative_to(_PACKAGE).as_posix()
