"""The knowledge resources and the prompts, as plain data for a server to send."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, cast, get_args
from urllib.parse import quote, unquote

from smrt_diag.connection.provenance import STATIC
from smrt_diag.connection.settings import project_root
from smrt_diag.errors import ArgumentError
from smrt_diag.redact import scrub_data
from smrt_diag.smrt.workspace import agent_skills
from smrt_diag.smrt.workspace.context import Request, build_context, specialist_context
from smrt_diag.smrt.workspace.index import WorkspaceIndex
from smrt_diag.smrt.workspace.loose_json import as_texts
from smrt_diag.smrt.workspace.reflection import index_record
from smrt_diag.smrt.workspace.results import NAME_KEYS, PackageScope, Task
from smrt_diag.tools.budget import cap_lists

_SKILL_URI = "smrt-dev-mcp://agent-skills/"
_KNOWLEDGE_URI = re.compile(
    r"smrt://(?P<area>knowledge|workbench)/"
    r"(?:project|package/(?P<name>.+?)(?P<specialist>/specialist)?)"
)
_JSON = "application/json"
_MARKDOWN = "text/markdown"
_ARGUMENTS = {
    "rootDir": "Project folder. Default: the server's.",
    "changedFiles": "A JSON array, or names between commas or on lines. Default: git's changes.",
    "idea": "What is to be designed.",
    "focus": "What to concentrate on.",
    "documentation": "Notes or requirements to include.",
    "scope": ", ".join(get_args(PackageScope)),
    "package": "Part of a package's name, or its folder.",
}


class _TaskPrompt(NamedTuple):
    """A prompt that holds the bundle of `build-context`."""

    task: Task
    title: str
    unused_argument: str  # it takes all of `_ARGUMENTS` but this one


_PROMPTS = {
    "domain-architecture": _TaskPrompt(
        "architecture", "Design with the project's models", "changedFiles"
    ),
    "domain-code-review": _TaskPrompt(
        "review", "Review a change with the project's models", "idea"
    ),
}


def list_resources(root: Path) -> list[dict[str, str]]:
    """Describe each resource: the skills, the project, and three views of each package."""
    index = WorkspaceIndex(root)
    resources = [
        _resource(_SKILL_URI + skill["name"], skill["name"], skill["description"], _MARKDOWN)
        for skill in agent_skills.list_skills()
    ]
    for area in ("knowledge", "workbench"):
        resources.append(_resource(f"smrt://{area}/project", f"project {area}", "Every package."))
    for name in dict.fromkeys(package.name for package in index.packages):
        tail = f"package/{quote(name, safe='', errors='replace')}"
        resources += [
            _resource(f"smrt://knowledge/{tail}", f"{name} knowledge", "Its models, in full."),
            _resource(f"smrt://workbench/{tail}", f"{name} workbench", "Its outline and docs."),
            _resource(f"smrt://workbench/{tail}/specialist", f"{name} specialist", "Its context."),
        ]
    return resources


def read_resource(root: Path, uri: str) -> dict[str, str]:
    """Return `uri`, `mimeType` and `text`, or raise `ArgumentError` if there is no such thing."""
    if uri.startswith(_SKILL_URI):
        text = agent_skills.whole_skill(uri.removeprefix(_SKILL_URI))
        return {"uri": uri, "mimeType": _MARKDOWN, "text": text}
    data = scrub_data(cap_lists(_knowledge(root, uri)), NAME_KEYS)
    return {"uri": uri, "mimeType": _JSON, "text": json.dumps(data, indent=2)}


def list_prompts() -> list[dict[str, Any]]:
    """Describe each prompt, with its arguments."""
    prompts = []
    for name, prompt in _PROMPTS.items():
        arguments = [argument for argument in _ARGUMENTS if argument != prompt.unused_argument]
        prompts.append(_prompt(name, prompt.title, arguments))
    return [*prompts, _prompt(agent_skills.REVIEW_SKILL, "How to review an s-m-r-t change", [])]


def get_prompt(root: Path, name: str, arguments: Mapping[str, str]) -> dict[str, str]:
    """Return a prompt's `description`, and the `text` of its one user message."""
    if name == agent_skills.REVIEW_SKILL:
        description = agent_skills.find_skill(name)["description"]
        return {"description": description, "text": agent_skills.whole_skill(name)}
    if name not in _PROMPTS:
        raise ArgumentError(f"there is no prompt named {name[:80]!r}")
    prompt = _PROMPTS[name]
    scope = arguments.get("scope") or "project"
    if scope not in get_args(PackageScope):
        raise ArgumentError(f"scope: use one of {_ARGUMENTS['scope']}")
    request = Request(
        task=prompt.task,
        changed_files=_file_list(arguments.get("changedFiles") or ""),
        idea=arguments.get("idea"),
        focus=arguments.get("focus"),
        documentation=arguments.get("documentation"),
        scope=cast(PackageScope, scope),
        package=arguments.get("package"),
        detail="full",
    )
    index = WorkspaceIndex(project_root(root / (arguments.get("rootDir") or ".")))
    bundle = build_context(index, request)["promptBundle"]
    text = f"{prompt.title}. {bundle['instructions']}\n\n{bundle['contextMarkdown']}"
    return {"description": prompt.title, "text": text}


def _resource(uri: str, name: str, description: str, mime_type: str = _JSON) -> dict[str, str]:
    return {
        "uri": uri,
        "name": name,
        "title": name,
        "description": description,
        "mimeType": mime_type,
    }


def _prompt(name: str, title: str, arguments: list[str]) -> dict[str, Any]:
    described = [
        {"name": argument, "description": _ARGUMENTS[argument], "required": False}
        for argument in arguments
    ]
    return {"name": name, "title": title, "description": f"{title}.", "arguments": described}


def _knowledge(root: Path, uri: str) -> Mapping[str, Any]:
    """Return the data at an `smrt://` address."""
    address = _KNOWLEDGE_URI.fullmatch(uri)
    if not address or (address["specialist"] and address["area"] == "knowledge"):
        raise ArgumentError(f"there is no resource at {uri[:200]!r}")
    index = WorkspaceIndex(root)
    if not address["name"]:
        return index_record(index, index.packages, complete=False)
    name = unquote(address["name"])
    if address["specialist"]:
        return specialist_context(index, name, None)
    return {
        "provenance": STATIC,
        **index.find(name).record(complete=address["area"] == "knowledge"),
    }


def _file_list(text: str) -> list[str] | None:
    """Read a JSON array, or names between commas or on lines. A blank text gives None."""
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(text), list):
            return as_texts(parsed)
    return re.split(r"[,\n]", text) if text.strip() else None
