import json
import shutil
from hashlib import sha256

import pytest

from smrt_diag import check_knowledge_freshness
from smrt_diag.smrt.workspace.hashes import manifest_hash
from tests.support.files import example_project, write_files
from tests.support.project import AGENT_DOCS, build, codes_of, commit, model, package_json, shop
from tests.support.registry import add_example_sources


def issues(root, **options):
    return check_knowledge_freshness(root, **options).data["issues"]


def places(root, **options):
    return [(issue["code"], issue["file"]) for issue in issues(root, **options)]


def test_a_tidy_project_is_fresh_built_or_not(tmp_path):
    assert issues(shop(tmp_path)) == []
    data = check_knowledge_freshness(build(tmp_path), strict=True).data
    assert (data["ok"], data["issueCount"], data["rootDir"]) == (True, 0, ".")


def published(**keys):
    return {"package.json": package_json("@acme/shop", private=False, **keys)}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"CLAUDE.md": "\ufeff@AGENTS.md\r\n\r\n"}, []),
        ({"CLAUDE.md": "@AGENTS.md\nAnd more."}, ["claude-not-shim"]),
        (published(), []),
        (published(files=["./src/", "dist", "*.md", "!src/x.ts"]), []),
        (
            published(files=["lib", "AGENTS.md"]),
            ["package-files-entry-missing", "package-files-missing-claude-shim"],
        ),
        (published(files=["CLAUDE.md"]), ["package-files-missing-agents"]),
        (published(exports={"./smrt-knowledge.json": "./k.json"}), ["missing-domain-knowledge"]),
        ({"package.json": "{"}, ["unreadable-project-file"]),
        ({"README.md": "Use @have/sql"}, ["stale-have-namespace"]),
        (
            {"AGENTS.md": "[x](docs/x.md#a)", "docs/x.md": "@smrt/core"},
            ["stale-smrt-core-namespace"],
        ),
        ({"AGENTS.md": "@happyvertical/smrt-core/fields"}, ["stale-field-helper-import"]),
    ],
)
def test_docs_and_package_json(tmp_path, changes, expected):
    assert codes_of(issues(shop(tmp_path, changes))) == expected


def test_claude_md_may_be_a_link(tmp_path):
    (shop(tmp_path) / "CLAUDE.md").unlink()
    (tmp_path / "CLAUDE.md").symlink_to("AGENTS.md")
    assert issues(tmp_path) == []


def test_a_workspace_root_and_nested_packages_need_no_docs(tmp_path):
    files = {f"packages/{name}/package.json": package_json(name) for name in ("a", "a/b", "a/c")}
    files["package.json"] = package_json("root", workspaces=["packages/**"])
    files["packages/a/c/AGENTS.md"] = AGENT_DOCS["AGENTS.md"]
    files["node_modules/@happyvertical/smrt-core/package.json"] = "{}"
    answer = check_knowledge_freshness(write_files(tmp_path, files))
    assert (answer.ok, answer.data["ok"], answer.data["errorCount"]) == (True, False, 3)
    assert places(tmp_path) == [
        ("missing-agents-md", "packages/a/AGENTS.md"),
        ("missing-claude-shim", "packages/a/CLAUDE.md"),
        ("nested-agents-md", "packages/a/c/AGENTS.md"),
    ]


@pytest.mark.parametrize(
    ("member", "expected"),
    [
        ("taxRate: number = 0", "numeric-precision-rate"),
        ("confidence = 1", "numeric-precision-rate"),
        ("unitPrice: number = 0.0", "numeric-precision-money"),
        ("amountOwed: number | null = 1.5", "numeric-precision-money"),
        ("taxRate = 0.0", None),
        ("rateTotal = 0.0", None),
        ("generated = 0", None),
        ("totalWeight = 0.0", None),
        ("static rate = 1", None),
        ("@meta() rate = 1", None),
        ("@field({ type: 'decimal' }) price = 0.0", None),
        ("@field({ transient: true }) price = 0.0", None),
    ],
)
def test_number_fields(tmp_path, member, expected):
    sources = {"src/Item.ts": model("Item", member), "src/Sub.ts": model("Sub", base="Item")}
    found = [(i["code"], i["file"], i["line"]) for i in issues(shop(tmp_path, sources))]
    assert found == ([(expected, "src/Item.ts", 3)] if expected else [])


def test_a_manifest_that_lags_behind_its_source_fails_only_a_strict_check(tmp_path):
    build(shop(tmp_path))
    write_files(tmp_path, {"src/Customer.ts": model("Customer", "email = ''", "phone = ''")})
    assert places(tmp_path) == [("stale_manifest", "src/Customer.ts")]
    assert check_knowledge_freshness(tmp_path).data["ok"]
    assert not check_knowledge_freshness(tmp_path, strict=True).data["ok"]


def test_changed_narrows_the_checks_only_if_git_can_say(tmp_path):
    shop(tmp_path, {"README.md": "@have/sql"})
    outside_git = check_knowledge_freshness(tmp_path, changed=True)
    assert codes_of(outside_git.data["issues"]) == ["stale-have-namespace"]
    assert codes_of(outside_git.diagnostics) == ["git-unavailable"]

    write_files(commit(tmp_path), {"src/New.ts": model("New", "rate = 1")})
    assert places(tmp_path, changed=True) == [("numeric-precision-rate", "src/New.ts")]


def test_the_artifacts_hashes(tmp_path):
    build(shop(tmp_path, {"agents/orders.md": "One\n"}))
    manifest = json.loads((tmp_path / ".smrt/manifest.json").read_text())
    hashes = {"manifest": manifest_hash(manifest)} | {
        key: sha256((tmp_path / name).read_bytes()).hexdigest()
        for key, name in {
            "packageJson": "package.json",
            "agents": "AGENTS.md",
            "moduleDoc:agents/orders.md": "agents/orders.md",
        }.items()
    }
    artifact = {"schemaVersion": 1, "objects": [], "sourceHashes": hashes}
    write_files(tmp_path, {".smrt/smrt-knowledge.json": json.dumps(artifact)})
    write_files(tmp_path, {".smrt/manifest.json": json.dumps(manifest | {"timestamp": 9})})
    (tmp_path / "agents/orders.md").write_bytes(b"One\r\n")
    assert issues(tmp_path) == []

    (tmp_path / "agents/orders.md").unlink()
    write_files(tmp_path, {"AGENTS.md": "New rules"})
    assert [(issue["severity"], issue["message"]) for issue in issues(tmp_path)] == [
        ("error", "it was made from agents/orders.md, which is gone"),
        ("warning", "AGENTS.md changed after smrt-knowledge.json was made"),
    ]


def test_the_manifest_hash_is_javascripts():
    document = r"""{"timestamp": 1, "b": [1.0, -0.0, 1e21, 1e20, 1.5e-7, 0.000001, 0.1], "B": {},
      "_meta": [], "a_b": "é\ud800\u0001\u2028", "aB": null, "a-b": true,
      "@x/y:Z": {"timestamp": 2}, "10": 0, "9": 0, "09": 0,
      "$": 12345678901234567890, "é": 0, "f": 0}"""
    # From Node 20: keys sorted by localeCompare, then JSON.stringify with two spaces.
    expected = "b3f6ca305a89653c6c256eee0ae92ac9a59498d49c524afe7602e251ca18fea9"
    assert manifest_hash(json.loads(document)) == expected


def test_issues_come_in_pages(tmp_path):
    shop(tmp_path, {"src/Item.ts": model("Item", *(f"n{n}Rate = 0" for n in range(150)))})
    pages = [check_knowledge_freshness(tmp_path).data]
    while cursor := pages[-1]["nextCursor"]:
        pages.append(check_knowledge_freshness(tmp_path, cursor=cursor).data)
    assert (pages[0]["issueCount"], len(pages) > 1) == (150, True)
    assert [issue["line"] for page in pages for issue in page["issues"]] == list(range(3, 153))
    assert not check_knowledge_freshness(tmp_path, cursor="x").ok


def test_a_child_is_checked_against_a_parent_that_only_the_manifest_repeats(tmp_path):
    add_example_sources(example_project(tmp_path))
    own, installed = tmp_path / ".smrt", tmp_path / "node_modules/@example/catalog/dist"
    app, catalog = (json.loads((f / "manifest.json").read_text()) for f in (own, installed))
    app["objects"] |= catalog["objects"]
    shutil.rmtree(tmp_path / "node_modules")
    child = "src/lib/objects/GiftCard.ts"
    edited = (tmp_path / child).read_text().replace("= false", "= true")
    write_files(tmp_path, {**AGENT_DOCS, ".smrt/manifest.json": json.dumps(app), child: edited})
    (issue,) = check_knowledge_freshness(tmp_path).data["issues"]
    assert issue["message"].endswith("GiftCard changes the default of reloadable")
