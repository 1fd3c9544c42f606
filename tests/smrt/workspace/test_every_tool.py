"""What holds for all twelve static tools."""

import json
import os
import subprocess
import sys

import pytest
import yaml

from benchmarks.project_tools import write_app
from smrt_diag import get_agent_skill, list_agent_skills
from smrt_diag.tools.table import BUILT_IN
from tests.support.files import example_project, write_files
from tests.support.project import commit, model, package_json, shop

CONTEXT = "selectedPackages selectedSdkPackages promptBundle coverage diagnostics task detail"
REFLECTION = "rootDir packageCount smrtPackageCount sdkPackageCount relationshipsV2 freshness"
REVIEW = {"changedFiles": ["src/Order.ts"], "focus": "x", "documentation": "x", "mode": "both"}
# s-m-r-t's arguments, and the keys of its answer.
CALLS = {
    "introspect-project": (
        {"detail": "summary", "maxChars": 40_000, "limit": 900, "includeFields": True},
        "projectPath manifestSource packageName detail objectCount objects diagnostics",
    ),
    "review-smrt-project": (
        {"includeSourceEvidence": True, "maxFindings": 900},
        "packageCount packages findings summary referenceChecks suggestedFollowUpIssues",
    ),
    "reflect-knowledge": ({}, REFLECTION),
    "reflect-domain-knowledge": (
        {"scope": "local", "package": "shop"},
        f"{REFLECTION} domainKnowledgePackageCount missingDomainKnowledgePackages",
    ),
    "check-knowledge-freshness": (
        {"changed": True, "strict": True},
        "ok checkedAt rootDir issueCount errorCount warningCount issues",
    ),
    "build-context": (
        {"task": "review", **REVIEW, "scope": "project", "package": "shop", "detail": "complete"},
        f"{CONTEXT} mode deterministicFindings reviewHints",
    ),
    "smrt-review": ({**REVIEW, "detail": "full"}, f"{CONTEXT} deterministicFindings"),
    "smrt-architecture": ({"idea": "orders", "detail": "full"}, f"{CONTEXT} recommendations"),
    "build-package-specialist-context": (
        {"package": "shop", "focus": "x"},
        "selectedPackage selectedSdkPackages sourceFiles promptBundle",
    ),
}
every_reader = pytest.mark.parametrize("name", CALLS)


def call(name, root):
    folder = "directory" if name.endswith("-project") else "rootDir"
    answer = BUILT_IN[name].load().call({folder: str(root), **CALLS[name][0]})
    assert answer.ok, answer.diagnostics
    return answer


def text_of(answer):
    return json.dumps(answer.model_dump(), indent=2)


@every_reader
def test_arguments_keys_and_paths(tmp_path, name):
    root = shop(example_project(tmp_path / "a #1 100%"))
    manifest = root / ".smrt/manifest.json"
    manifest.write_text(manifest.read_text().replace("/app/src/lib/objects", f"{root}/src"))
    answer = call(name, root)
    assert {"provenance", *CALLS[name][1].split()} <= answer.data.keys()
    assert "unknown_argument" not in text_of(answer)
    assert tmp_path.name not in text_of(answer)


def test_all_of_s_m_r_ts_tools_answer(tmp_path, make_database):
    database = {"dbUrl": make_database("sqlite", "CREATE TABLE t (a)").url, "dbType": "sqlite"}
    calls = {
        "generate-smrt-class": {"className": "Item", "properties": []},
        "list-agent-skills": {},
        "get-agent-skill": {"name": "smrt-code-review", "includeReferences": True},
        **dict.fromkeys(
            ("migration-status", "job-health", "schedule-health", "dispatch-health"),
            database | {"limit": 5},
        ),
        "recent-changes": database | {"since": 0, "tables": ["t"], "tenantId": "a", "limit": 5},
        "registry-drift": database,
        "runtime-registry": {"objects": ["Order"], "detail": True, "limit": 5},
        "runtime-object": {"name": "Order", "engine": "sqlite"},
        "runtime-schema-diff": database,
    }
    assert len(calls | CALLS) == 21
    example_project(tmp_path)
    for name, arguments in calls.items():
        answer = BUILT_IN[name].load().call(arguments, project=tmp_path)
        assert answer.ok, (name, answer.diagnostics)
        assert "unknown_argument" not in text_of(answer)
        assert str(tmp_path) not in text_of(answer)


@pytest.fixture(scope="module")
def trapped(tmp_path_factory):
    """A project whose links and globs lead to files that it must not read."""
    outside = write_files(
        tmp_path_factory.mktemp("outside"),
        {
            "package.json": package_json("@outsider/shop"),
            "AGENTS.md": "outsider",
            "Model.ts": "import '@happyvertical/outsider';\n" + model("Outsider"),
            "manifest.json": json.dumps({"objects": {"o": {"className": "Outsider"}}}),
        },
    )
    globs = ["packages/**", f"../{outside.name}", str(outside)]
    files = {"package.json": package_json("@acme/shop", workspaces=globs), "packages/keep": ""}
    files |= {f"node_modules/p{n}/lib/Model.js": model("Outsider") for n in range(300)}
    root = shop(tmp_path_factory.mktemp("trapped"), files)
    (root / "AGENTS.md").unlink()
    links = {
        **dict.fromkeys((".smrt", "packages/out", "src/out"), outside),
        **dict.fromkeys(("src/loop", "packages/loop", "node_modules/loop"), root),
        "AGENTS.md": outside / "AGENTS.md",
        "src/Linked.ts": outside / "Model.ts",
        "src/Self.ts": "Self.ts",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "README.md")
    return root


@every_reader
def test_nothing_outside_is_read_and_nothing_hangs(trapped, name):
    assert "outsider" not in text_of(call(name, trapped)).lower()


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    root = write_app(tmp_path_factory.mktemp("large"), 150, manifest=False)
    files = {"package.json": package_json("shop"), "AGENTS.md": 'A "rule".\n' * 20_000}
    for number in range(150):
        files[f"packages/order{number}/package.json"] = package_json(f"shop-order-{number}")
        files[f"packages/order{number}/a.ts"] = "import '@happyvertical/sql';\n" * 30
    return commit(write_files(root, files))


@every_reader
def test_a_large_project_gives_a_bounded_answer_that_says_so(large, name):
    answer = call(name, large)
    # `maxChars` counts only the objects, so that tool's bound holds for the JSON as it is sent.
    sent = answer.model_dump_json() if name == "introspect-project" else text_of(answer)
    assert len(sent) < 40_000
    is_cut = answer.data.get("truncated") or answer.data.get("nextCursor")
    assert is_cut or "(Cut" in text_of(answer)


def test_skills_are_portable_and_name_only_real_tools():
    skills = list_agent_skills().data["skills"]
    assert [skill["name"] for skill in skills] == ["diagnose-database", "smrt-code-review"]
    for skill in skills:
        data = get_agent_skill(skill["name"]).data
        _, front_matter, body = data["skillMarkdown"].split("---\n", 2)
        assert yaml.safe_load(front_matter) == {key: skill[key] for key in ("name", "description")}
        assert [file["path"] for file in data["referenceFiles"]] == skill["references"]
        hyphenated = {word for word in body.split("`")[1::2] if "-" in word and " " not in word}
        assert hyphenated <= BUILT_IN.keys()
    assert (
        get_agent_skill("smrt-code-review", include_references=False).data["referenceFiles"] == []
    )
    assert not get_agent_skill("../tools").ok


def test_listing_the_tools_loads_no_parser():
    script = (
        "import sys, smrt_diag.smrt.workspace.tools;"
        "print({'tree_sitter', 'yaml', 'sqlalchemy'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
