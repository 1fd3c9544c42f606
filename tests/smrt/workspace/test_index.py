import json

import pytest

from smrt_diag import reflect_domain_knowledge, reflect_knowledge
from smrt_diag.smrt.workspace.index import WorkspaceIndex
from tests.support.files import example_project, write_files
from tests.support.project import build, codes_of, model, package_json, shop
from tests.support.registry import example_workspace


def test_an_app_with_an_installed_package(tmp_path):
    others = {
        "node_modules/@happyvertical/sql/package.json": "{}",
        "node_modules/some-web-app/dist/manifest.json": '{"icons": []}',
    }
    answer = reflect_knowledge(write_files(example_project(tmp_path), others))
    data = answer.data
    assert (data["packageCount"], data["smrtPackageCount"], data["sdkPackageCount"]) == (3, 1, 1)
    assert answer.coverage["packagesWithObjects"] == ["@example/shop (6, manifest)"]
    assert (answer.coverage, answer.diagnostics) == (data["coverage"], [])
    counts = data["relationshipsV2"]
    assert (counts["crossPackageRefFields"], counts["hierarchicalObjects"]) == (2, 1)


@pytest.mark.parametrize(
    ("options", "count"),
    [({}, 2), ({"scope": "local"}, 1), ({"scope": "installed"}, 1), ({"package": "CATA"}, 1)],
)
def test_scope_and_package(tmp_path, options, count):
    data = reflect_domain_knowledge(example_project(tmp_path), **options).data
    assert (data["packageCount"], data["domainKnowledgePackageCount"]) == (count, 0)


def test_an_artifact_comes_before_the_manifest_and_keeps_its_files(tmp_path):
    fields = [{"name": "a", "type": "text"}, {"name": "pin", "type": "text", "sensitive": True}]
    order = {"name": "Order", "fields": fields, "surfaces": [{"kind": "mcp", "operation": "get"}]}
    artifact = {"schemaVersion": 1, "objects": [order, 7, {"name": 7}]}
    build(shop(tmp_path, {"dist/smrt-knowledge.json": json.dumps(artifact)}))
    (package,) = WorkspaceIndex(tmp_path).packages
    (found,) = package.models
    assert (package.object_source, found.file) == ("domain-artifact", "src/Order.ts")
    assert ([field["name"] for field in found.fields], found.mcp_tools) == (["a"], ["order_get"])


def test_nothing_found_is_an_error_that_says_where_it_looked(tmp_path):
    answer = reflect_knowledge(tmp_path)
    assert codes_of(answer.diagnostics) == ["no-smrt-objects-discovered"]
    (gap,) = answer.coverage["packagesWithoutObjects"]
    assert gap["reason"] == "no-smrt-objects-in-sources"
    assert ".smrt/manifest.json" in gap["checkedPaths"]


@pytest.mark.parametrize(
    ("owners", "expected"),
    [
        (["@example/shop", "@example/catalog"], []),
        (["@example/shop", "@example/gone"], ["partial-foreign-manifest-objects"]),
        (["@example/catalog"], ["no-authored-smrt-objects", "foreign-manifest-objects"]),
    ],
)
def test_other_packages_objects_in_a_manifest(tmp_path, owners, expected):
    objects = {f"{owner}:Item": {"className": "Item", "packageName": owner} for owner in owners}
    files = {"package.json": package_json("@example/shop")}
    files[".smrt/manifest.json"] = json.dumps({"objects": objects})
    index = WorkspaceIndex(write_files(example_project(tmp_path), files))
    assert codes_of(index.diagnostics) == expected
    assert len(index.authored[0].models) == owners.count("@example/shop")


def test_one_class_on_one_table_in_two_packages(tmp_path):
    files = {f"packages/{name}/package.json": package_json(name) for name in "ab"}
    files |= {f"packages/{name}/Tag.ts": model("Tag") for name in "ab"}
    index = WorkspaceIndex(write_files(tmp_path, files))
    assert codes_of(index.diagnostics) == ["duplicate-object-identity"]


def test_unbuilt_members_inherit_from_each_other_and_are_scanned_once(tmp_path):
    index = WorkspaceIndex(example_workspace(tmp_path))
    shop, catalog = index.find("shop"), index.find("catalog")
    assert "@example/shop:GiftCard (products)" in [model.label for model in shop.models]
    assert shop.needed[0].entries is catalog.scan.entries
    assert index.diagnostics == []
