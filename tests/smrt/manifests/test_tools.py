import json

import pytest

from smrt_diag import introspect_project, runtime_check, runtime_object, runtime_registry
from tests.support.files import example_project, write_files
from tests.support.registry import add_example_sources, codes_of, entry, project


@pytest.fixture
def app(tmp_path):
    return example_project(tmp_path)


def findings(root):
    return [found["code"] for found in runtime_check(project=root).data["findings"]]


@pytest.mark.parametrize("limit", [1, 3, 10, 500])
def test_paging_returns_each_object_once_in_order(app, limit):
    names, cursor = [], None
    while cursor is not None or not names:
        data = runtime_registry(project=app, limit=limit, cursor=cursor).data
        names += [found["name"] for found in data["snapshot"]["objects"]]
        cursor = data["page"]["nextCursor"]
    assert names == [
        "Book",
        "Brand",
        "Product",
        "ProductCollection",
        "AuditNote",
        "Category",
        "Customer",
        "GiftCard",
        "Order",
        "OrderFulfilmentLine",
    ]


def test_the_summary_ignores_the_filter_and_no_path_leaks(app):
    answer = runtime_registry(project=app, objects=["Order", "Nothing"])
    snapshot = answer.data["snapshot"]
    assert codes_of(answer) == ["object_not_found"]
    assert snapshot["summary"]["packages"] == [
        {"name": "@example/catalog", "objectCount": 4},
        {"name": "@example/shop", "objectCount": 6},
    ]
    assert [(o["sourceFile"], len(o["fields"])) for o in snapshot["objects"]] == [("Order.ts", 7)]
    assert str(app) not in json.dumps(answer.data)


def test_an_object_shows_what_is_required_and_inherited(app):
    record = runtime_object(" GiftCard ", project=add_example_sources(app)).data["object"]
    fields = {field["name"]: field for field in record["fields"]}
    assert record["inheritanceChain"] == ["@example/catalog:Product", "@example/shop:GiftCard"]
    assert record["sourceFile"] == "src/lib/objects/GiftCard.ts"
    assert record["tenantScoped"] == {"mode": "optional", "field": "tenantId"}
    assert [name for name in fields if not fields[name]["inherited"]] == ["expiresAt", "reloadable"]
    assert fields["title"]["required"]
    assert fields["tenantId"]["sqlType"] == "UUID"
    assert record["methods"][0]["inherited"]


def test_the_ddl_runs_and_holds_what_other_packages_add(app, engine, migrate):
    names = ("Brand", "Product", "AuditNote")
    scripts = [runtime_object(name, engine=engine, project=app).data["ddl"] for name in names]
    database = migrate(engine, "\n".join(scripts))
    assert database.rows("SELECT reloadable, isbn, pinned FROM products, audit_notes") == []
    assert '"products_price_cents_idx"' in scripts[1]


def test_without_an_engine_the_ddl_is_the_manifests_preview(app):
    objects = json.loads((app / ".smrt/manifest.json").read_text())["objects"]
    for key in ("@example/shop:Order", "@example/shop:GiftCard"):
        assert runtime_object(key, project=app).data["ddl"] == objects[key]["schema"]["ddl"]


def test_a_password_in_a_default_is_not_shown(tmp_path):
    field = {"type": "text", "default": "postgres://app:hunter2@db/app"}
    answer = runtime_object("Link", project=project(tmp_path, entry("Link", {"url": field})))
    assert '"url" TEXT DEFAULT' in answer.data["ddl"]
    assert "hunter2" not in answer.model_dump_json()


def test_namesakes_keep_their_own_tables(tmp_path):
    packages = {"@t/a": [entry("User", config={"tableName": "a_users"})]}
    root = project(tmp_path, entry("User"), packages=packages)
    ambiguous = runtime_object("User", project=root)
    assert (ambiguous.ok, codes_of(ambiguous)) == (True, ["object_ambiguous"])
    assert ambiguous.data["object"] is ambiguous.data["ddl"] is None
    assert runtime_object("@t/a:User", project=root).data["object"]["tableName"] == "a_users"


def test_an_app_that_was_never_built_answers_from_its_source(app):
    (add_example_sources(app) / ".smrt/manifest.json").unlink()
    answer = runtime_object("GiftCard", engine="sqlite", project=app)
    assert answer.data["provenance"] == answer.data["boot"]["provenance"] == "declared (source)"
    assert codes_of(answer) == ["boot_project_manifest_missing"]
    assert '"expires_at" DATETIME' in answer.data["ddl"]


def test_a_broken_project_manifest_fails_the_call(tmp_path):
    answer = runtime_registry(project=write_files(tmp_path, {".smrt/manifest.json": "{"}))
    assert (answer.ok, codes_of(answer)) == (False, ["boot_project_manifest_invalid"])


def test_the_check_follows_dependencies_until_it_passes(app):
    assert findings(app) == ["missing-dependency-manifest", "missing-consumer-register"]
    core = json.dumps({"moduleType": "smrt", "objects": {}})
    files = {"node_modules/@happyvertical/smrt-core/dist/manifest.json": core}
    data = runtime_check(project=write_files(app, {**files, ".smrt/register.js": ""})).data
    assert (data["ok"], data["summary"]) == (True, {"passed": 1, "warnings": 0, "errors": 0})


def test_the_check_without_a_manifest(tmp_path):
    assert findings(tmp_path) == ["missing-project-manifest"]


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        (entry("A", qualifiedName="@t/old:A"), ["qualified-name-mismatch"]),
        (entry("A", packageName="@t/other"), ["manifest-key-mismatch"]),
        (entry("A", extends="Twin"), ["ambiguous-extends-reference"]),
        (entry("A", config={"tableName": "users"}), ["runtime-registry-collision"]),
        (entry("A", {"x": {}}), ["runtime-discovery-error"]),
        (entry("User", config={"tableName": "mine"}), ["shadow-class"]),
        (entry("User", extends="User"), ["duplicate-short-name", "runtime-check-passed"]),
    ],
)
def test_the_checks_findings(tmp_path, own, expected):
    packages = {f"@t/{n}": [entry("Twin", config={"tableName": n})] for n in "ab"}
    packages["@t/users"] = [entry("User", dict.fromkeys("xyz", "text"))]
    assert findings(project(tmp_path, own, packages=packages)) == expected


@pytest.mark.parametrize(
    "place",
    [
        {"fields": {"a": {"type": "json", "default": "DEEP"}}},
        {"fields": {"a": {"type": "text", "_meta": {"__tenancy": {"a": "DEEP"}}}}},
        {"config": {"api": "DEEP"}},
        {"staticProperties": "DEEP"},
    ],
)
def test_a_value_that_is_nested_too_deeply_sinks_its_own_class_only(tmp_path, place):
    path = project(tmp_path, entry("Good"), entry("Deep", **place)) / ".smrt/manifest.json"
    path.write_text(path.read_text().replace('"DEEP"', "[" * 800 + "]" * 800))
    for answer in (introspect_project(tmp_path, detail="full"), runtime_registry(project=tmp_path)):
        assert codes_of(answer) == ["boot_object_invalid"]
        assert "nested more than 100 deep" in answer.diagnostics[0]["message"]
