import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.project_tools import write_app
from smrt_diag import introspect_project
from tests.support.files import example_project, outside_fixture, write_files
from tests.support.project import build, codes_of, model, shop


def by_class(answer):
    return {record["className"]: record for record in answer.data["objects"]}


def test_summary_from_a_manifest(tmp_path):
    answer = introspect_project(example_project(tmp_path))
    data, objects = answer.data, by_class(answer)
    assert (data["manifestSource"], data["manifestPath"]) == ("manifest", ".smrt/manifest.json")
    assert (data["provenance"], data["packageName"]) == ("declared (manifest)", "@example/shop")
    assert (data["objectCount"], data["nextCursor"], "truncated" in data) == (6, None, False)
    assert list(objects) == sorted(objects)
    assert objects["AuditNote"]["tableName"] == "audit_notes"
    assert objects["Customer"] == {
        "manifestKey": "@example/shop:Customer",
        "className": "Customer",
        "qualifiedName": "@example/shop:Customer",
        "filePath": "Customer.ts",
        "extends": "SmrtObject",
        "collection": "customers",
        "tableName": "customers",
        "tenantScope": {
            "source": "smrt",
            "mode": "required",
            "field": "tenantId",
            "autoFilter": True,
            "autoPopulate": True,
            "allowSuperAdminBypass": False,
        },
        "fieldCount": 7,
        "relationships": "orders -> Order (oneToMany)",
        "mcpOperations": ["list", "get", "create", "update", "delete"],
    }


def test_full_records_and_what_they_can_leave_out(tmp_path):
    card = by_class(introspect_project(example_project(tmp_path), detail="full"))["GiftCard"]
    assert card["fields"].startswith("created_at: datetime, updated_at: datetime, title: text")
    assert (card["tableStrategy"], card["methods"]) == ("sti", "getDisplayPrice()")
    assert card["relationshipDetails"][0]["relatedClass"] == "Brand"
    assert card["schema"].keys() == {"tableName", "columns", "indexes", "version"}

    off = dict.fromkeys(("includeFields", "includeRelationships", "includeMethods"), False)
    bare = introspect_project.call({"directory": str(tmp_path), "detail": "full", **off})
    assert card.keys() - by_class(bare)["GiftCard"].keys() == {
        "fields",
        "fieldDetails",
        "relationships",
        "relationshipDetails",
        "methods",
        "methodDetails",
    }


def test_source_gives_the_same_summary_as_its_manifest(tmp_path):
    scanned = introspect_project(write_app(tmp_path, 12, manifest=False)).data
    built = introspect_project(write_app(tmp_path, 12)).data
    assert (scanned["manifestSource"], scanned["provenance"]) == ("scanner", "declared (source)")
    assert (scanned["scannedFileCount"], built["manifestSource"]) == (12, "manifest")
    assert scanned["objects"] == built["objects"]


def test_a_broken_manifest_and_a_broken_source_are_both_reported(tmp_path):
    broken = {".smrt/manifest.json": '{\n"objects": {', "src/Bad.ts": "\n@smrt()\nclass Bad { = }"}
    answer = introspect_project(shop(tmp_path, broken | {"dist/manifest.json": "{}"}))
    assert {"Customer", "Order"} <= by_class(answer).keys()
    manifest, other, source = answer.diagnostics
    assert manifest["message"].startswith(".smrt/manifest.json:2 is not valid JSON")
    assert other["code"] == "manifest-without-objects"
    assert (source["filePath"], source["line"]) == ("src/Bad.ts", 3)


def test_a_scan_covers_the_packages_inside_the_folder(tmp_path):
    files = {f"apps/{name}/src/Tag.ts": model("Tag") for name in "abc"}
    files |= {"apps/a/package.json": '{"name": "a"}', "apps/b/package.json": "{}"}
    data = introspect_project(write_files(tmp_path, files)).data
    assert [(found["manifestKey"], found["filePath"]) for found in data["objects"]] == [
        ("a:Tag", "apps/a/src/Tag.ts"),
        ("apps/b:tag", "apps/b/src/Tag.ts"),
        ("tag", "apps/c/src/Tag.ts"),
    ]


def test_a_named_manifest_has_no_fallback(tmp_path):
    answer = introspect_project(shop(tmp_path), manifest_path="out/manifest.json")
    assert not answer.ok
    assert "out/manifest.json" in answer.diagnostics[0]["message"]


def test_no_objects_is_said(tmp_path):
    assert codes_of(introspect_project(tmp_path).diagnostics) == ["no-smrt-objects-discovered"]


def test_tenancy_in_source_wins_and_stays_on_its_own_class(tmp_path):
    pair = model("First") + model("Second")
    build(shop(tmp_path, {"src/Pair.ts": pair}))
    write_files(tmp_path, {"src/Pair.ts": "@TenantScoped({ mode: 'optional' })\n" + pair})
    objects = by_class(introspect_project(tmp_path))
    scope = objects["First"]["tenantScope"]
    assert (scope["source"], scope["mode"]) == ("TenantScoped", "optional")
    assert "tenantScope" not in objects["Second"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("{ mcp: false }", []),
        ("{ mcp: { exclude: ['delete', 'update'] } }", ["list", "get", "create"]),
        ("{ mcp: { include: ['get', 'publish'], exclude: ['get'] } }", ["publish"]),
    ],
)
def test_mcp_operations(tmp_path, options, expected):
    write_files(tmp_path, {"Item.ts": model("Item", options=options)})
    assert by_class(introspect_project(tmp_path))["Item"]["mcpOperations"] == expected


def test_secret_defaults_stay_out(tmp_path):
    members = ("@field({ sensitive: true }) pin = 'hunter2'", "url = 'postgres://a:hunter2@h/d'")
    options = "{ ai: { apiKey: 'hunter2' } }"
    write_files(
        tmp_path, {"Item.ts": model("Item", *members, "password = 'hunter2'", options=options)}
    )
    answer = introspect_project(tmp_path, detail="full")
    assert by_class(answer)["Item"]["fields"] == "pin: text, url: text, password: text"
    assert "hunter2" not in answer.model_dump_json()


@pytest.fixture(scope="module")
def namesakes(tmp_path_factory):
    names = ("Item", "item", "ITEM", "Äpfel", "Zebra", "_Hidden", "商品")
    objects = {f"{p}:{name}": {"className": name} for name in names for p in ("a", "@b/c")}
    objects |= {"legacy": {"className": "Legacy"}, "odd-key": {"className": "Apple"}}
    manifest = {".smrt/manifest.json": json.dumps({"objects": objects})}
    return write_files(tmp_path_factory.mktemp("namesakes"), manifest), list(objects)


@settings(max_examples=40)
@given(
    max_chars=st.integers(0, 4000),
    limit=st.none() | st.integers(1, 20),
    detail=st.sampled_from(["summary", "full"]),
)
def test_paging_returns_each_object_once(namesakes, max_chars, limit, detail):
    root, keys = namesakes
    seen, cursor = [], None
    while not seen or cursor:
        data = introspect_project(
            root, detail=detail, max_chars=max_chars, limit=limit, cursor=cursor
        ).data
        page, cursor = data["objects"], data["nextCursor"]
        seen += [record["manifestKey"] for record in page]
        cost = sum(len(json.dumps(record, indent=2, ensure_ascii=False)) + 2 for record in page)
        assert len(page) == 1 or (cost <= max_chars and len(page) <= (limit or len(keys)))
        assert data.get("truncated", {}).get("omittedObjectCount", 0) == len(keys) - len(seen)
    assert sorted(seen) == sorted(keys)


@pytest.mark.parametrize(("name", "count"), [("smrt-ads", 10), ("legacy-core", 1)])
def test_real_manifests(tmp_path, name, count):
    path = outside_fixture(f"manifests/{name}.manifest.json")
    answer = introspect_project(tmp_path, manifest_path=path, detail="full", max_chars=10**6)
    assert (len(answer.data["objects"]), answer.diagnostics) == (count, [])
    assert all(record["tableName"] for record in answer.data["objects"])
