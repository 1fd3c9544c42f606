import copy
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smrt_diag.connection.settings import ConfigError
from smrt_diag.smrt.manifests import ddl, naming
from smrt_diag.smrt.manifests.boot import boot_manifests, boot_project
from smrt_diag.smrt.manifests.check import check_registry
from smrt_diag.smrt.manifests.reading import fill_manifest, read_manifest
from smrt_diag.smrt.manifests.records import Manifest
from smrt_diag.smrt.manifests.snapshot import object_record
from tests.support.files import FIXTURES, example_project, outside_fixture, write_files
from tests.support.registry import codes_of, entry, project

STI = {"tableStrategy": "sti"}


def reference(target, **options):
    return {"type": "foreignKey", "related": target, "_meta": options}


@pytest.mark.parametrize(
    ("class_name", "table"),
    [
        ("TagAlias", "tag_aliases"),
        ("JournalEntry", "journal_entries"),
        ("APIKey", "apikeys"),
        ("SalesPerson", "sales_people"),
        ("FosterChild", "foster_children"),
        ("Analysis", "analyses"),
        ("Equipment", "equipment"),
        ("Canvas", "canvas"),
        ("Settings", "settings"),
    ],
)
def test_table_names(class_name, table):
    assert naming.table_name(class_name) == table


def test_column_names_and_shortening():
    assert naming.column_name("apiURL") == "api_u_r_l"
    long_name = "content_contribution_revisions_contribution_id_revision_number_idx"
    assert naming.shorten(long_name) == (
        "content_contribution_revisions_contribution_id_r_af43e6d599_idx"
    )
    assert len(naming.shorten("é" * 40 + "_fkey").encode()) == 63


def test_locale_order():
    names = ["_a", "-a", ":a", "@a", "$a", "1", "a", "A", "á", "a_b", "ab", "B"]
    assert sorted(set(names), key=naming.locale_key) == names


def test_the_projects_copy_of_a_packages_class_wins(tmp_path):
    copied = entry("Tag", {"newer": "text"}, packageName="@t/tags")
    registry = boot_project(project(tmp_path, copied, packages={"@t/tags": [entry("Tag")]}))
    assert list(registry.objects) == ["@t/tags:Tag"]
    assert "newer" in registry.tables["tags"].columns


def test_a_child_replaces_the_namesake_that_it_extends(tmp_path):
    child = entry("Tag", {"colour": "text"}, extends="Tag")
    post = entry("Post", {"tagId": reference("@t/tags:Tag")})
    registry = boot_project(project(tmp_path, child, post, packages={"@t/tags": [entry("Tag")]}))
    assert list(registry.objects) == ["@t/app:Tag", "@t/app:Post"]
    assert registry.tables["posts"].columns["tag_id"]["foreignKey"]["table"] == "tags"
    assert "@t/tags:Tag" in registry.class_names
    assert registry.diagnostics == []


def test_a_collision_leaves_out_its_table_only(tmp_path):
    same_path = {"filePath": "src/Item.ts"}
    packages = {"@t/a": [entry("Item", {"a": "text"}, **same_path)]}
    root = project(tmp_path, entry("Item", **same_path), entry("Note"), packages=packages)
    registry = boot_project(root)
    assert list(registry.tables) == ["notes"]
    assert codes_of(registry) == ["boot_table_name_collision"]
    assert registry.unchecked[0].skip.name == "items"


def test_collections_and_framework_bases_own_no_table(tmp_path):
    root = project(
        tmp_path,
        entry("Note", config={"sensitive": True}),
        entry("Notes", extends="SmrtCollection", extendsTypeArg="Note"),
        entry("DraftNotes", extends="Notes"),
        entry("Links", extends="SmrtJunction"),
        entry("TagCollection", extends="UninstalledCollection"),
        entry("Base", config={"abstract": True}),
        packages={"@happyvertical/smrt-core": [entry("SmrtHierarchical")]},
    )
    registry = boot_project(root)
    assert list(registry.tables) == ["notes"]
    assert registry.objects["@t/app:DraftNotes"].table_name == "notes"
    assert registry.sensitive_tables == {"notes"}


def test_siblings_whose_root_is_not_installed_share_their_table(tmp_path):
    config = {**STI, "tableName": "events"}
    children = [
        entry(name, {name.lower(): "text"}, extends="Event", config=config) for name in "AB"
    ]
    registry = boot_project(project(tmp_path, *children))
    assert {"a", "b", "_meta_type"} <= registry.tables["events"].columns.keys()


def test_a_cycle_of_parents_ends(tmp_path):
    registry = boot_project(
        project(tmp_path, entry("Hen", extends="Egg"), entry("Egg", extends="Hen"))
    )
    assert list(registry.tables) == ["eggs", "hens"]


def test_foreign_keys_are_derived_for_an_object_without_a_block(tmp_path):
    fields = {
        "ownerId": reference("Owner"),
        "ownerCode": reference("Owner.code", onDelete="set_null"),
        "looseId": reference("Owner", constraint=False),
        "strangerId": reference("Stranger"),
    }
    pet = entry("Pet", fields, config={"conflictColumns": ["owner_id", "slug"]})
    owner = entry("Owner", {"code": "integer"}, config={"idType": "text"})
    table = boot_project(project(tmp_path, pet, owner)).tables["pets"]
    create_table = ddl.table_ddl(table, "sqlite").statements[0]
    assert re.findall(r"FOREIGN KEY (.*) ON UPDATE CASCADE", create_table) == [
        '("owner_id") REFERENCES "owners" ("id") ON DELETE CASCADE',
        '("owner_code") REFERENCES "owners" ("code") ON DELETE SET NULL',
    ]
    types = [table.columns[naming.column_name(name)]["type"] for name in fields]
    assert types == ["TEXT", "INTEGER", "TEXT", "UUID"]
    assert [index["name"] for index in table.indexes] == ["pets_owner_id_slug_idx"]


def test_an_ambiguous_target_leaves_out_the_table_that_refers_to_it(tmp_path):
    packages = {f"@t/{n}": [entry("User", config={"tableName": f"{n}_users"})] for n in "ab"}
    root = project(tmp_path, entry("Post", {"userId": reference("User")}), packages=packages)
    registry = boot_project(root)
    assert list(registry.tables) == ["a_users", "b_users"]
    assert codes_of(registry) == ["boot_ambiguous_reference"]


@pytest.mark.parametrize(
    ("file_name", "text"),
    [
        ("smrt.config.json", '{"smrt": {"tableNames": {"@example/catalog:Brand": "makers"}}}'),
        (
            "smrt.config.ts",
            "const tableNames = {'@example/catalog:Brand': 'makers'};\n"
            "export default defineConfig({smrt: {tableNames}, other: load()});",
        ),
    ],
)
def test_the_config_moves_a_class_with_its_indexes_and_references(tmp_path, file_name, text):
    tables = boot_project(write_files(example_project(tmp_path), {file_name: text})).tables
    assert "brands" not in tables
    assert [index["name"] for index in tables["makers"].indexes] == [
        "makers_slug_context_idx",
        "makers_created_at_idx",
    ]
    assert tables["products"].columns["brand_id"]["foreignKey"]["table"] == "makers"


def test_table_names_that_only_running_the_config_would_tell_are_an_error(tmp_path):
    config = {"smrt.config.js": "export default {\n smrt: {tableNames: load()}}"}
    with pytest.raises(ConfigError, match=r"smrt\.config\.js:2"):
        boot_project(write_files(example_project(tmp_path), config))


def test_the_oldest_format_boots():
    path = outside_fixture("manifests/legacy-core.manifest.json")
    registry = boot_manifests([read_manifest(path, path.parent)])
    assert (list(registry.objects), list(registry.tables)) == (["pleb"], ["plebs"])


def test_a_malformed_object_is_named_and_the_rest_boots(tmp_path):
    bad = entry("Bad", {"size": {"type": "integer", "_meta": {"sqlType": 4}}})
    registry = boot_project(project(tmp_path, bad, entry("Good", extendsQualified=None)))
    assert list(registry.tables) == ["goods"]
    assert "fields.size._meta.sqlType must be a string" in registry.diagnostics[0]["message"]
    assert registry.unchecked[0].skip.name == "bads"


CATALOG = json.loads((FIXTURES / "manifests/example-catalog.manifest.json").read_text())


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


@settings(max_examples=400)
@given(
    st.sampled_from(list(places(CATALOG["objects"]))[1:]),
    st.sampled_from([None, True, 0, 1.5, "", "x", "\ud800\0", [], [[]], ["x"], {}, {"x": []}]),
)
def test_no_value_in_any_place_causes_a_traceback(path, value):
    document = copy.deepcopy(CATALOG)
    holder = document["objects"]
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = copy.deepcopy(value)
    registry = boot_manifests([fill_manifest(Manifest("project", None, "m"), document)])
    check_registry(registry, Path())
    for found in registry.objects.values():
        object_record(found, Path(), detail=True)
    # Only the class that holds the value may be lost, and then it is named.
    lost = CATALOG["objects"].keys() - registry.manifests[0].entries.keys()
    assert lost <= {path[0]}
    assert lost <= {gap.object for gap in registry.unchecked}


def test_a_build_says_which_of_two_namesakes_a_class_extends_and_refers_to(tmp_path):
    packages = {
        f"@t/{name}": [
            entry("User", config={**STI, "tableName": f"{name}_users", "idType": id_type})
        ]
        for name, id_type in [("a", "uuid"), ("b", "text")]
    }
    admin = entry("Admin", extends="User", config={"tableName": "b_users"})
    column = {"type": "UUID", "foreignKey": {"table": "b_users", "column": "id"}}
    post = entry("Post", {"userId": reference("User")}, schema={"columns": {"user_id": column}})
    registry = boot_project(project(tmp_path, admin, post, packages=packages))
    assert registry.diagnostics == []
    assert registry.objects["@t/app:Admin"].sti_root.key == "@t/b:User"
    assert registry.tables["posts"].columns["user_id"]["type"] == "TEXT"


def test_one_class_in_two_packages_is_registered_once(tmp_path):
    item = entry("Item", {"a": "text"}, filePath="src/Item.ts")
    registry = boot_project(project(tmp_path, item, packages={"@t/a": [item]}))
    assert (list(registry.objects), list(registry.tables)) == (["@t/app:Item"], ["items"])


def test_a_class_with_a_key_of_its_own_gets_no_base_columns(tmp_path):
    schema = {"columns": {"code": {"type": "TEXT", "primaryKey": True}}}
    user = entry("User", {"landCode": reference("Land")})
    tables = boot_project(project(tmp_path, entry("Land", schema=schema), user)).tables
    assert (list(tables["lands"].columns), tables["lands"].indexes) == (["code"], [])
    assert tables["users"].columns["land_code"]["foreignKey"]["column"] == "code"
