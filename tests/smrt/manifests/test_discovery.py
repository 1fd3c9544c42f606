import json

import pytest

from smrt_diag.smrt.manifests.boot import boot_project
from smrt_diag.smrt.manifests.reading import ManifestError
from tests.support.files import example_project, write_files
from tests.support.registry import codes_of, entry, example_workspace, manifest, project

TAGS = "@happyvertical/smrt-tags"
USERS = "@happyvertical/smrt-users"


def test_the_example_app_boots_with_its_package(tmp_path):
    registry = boot_project(example_project(tmp_path))
    assert (len(registry.objects), len(registry.tables)) == (10, 7)
    assert [found.package_name for found in registry.manifests] == [
        "@example/shop",
        "@example/catalog",
    ]
    assert registry.diagnostics == []
    assert registry.missing_packages == ["@happyvertical/smrt-core"]


def test_pnpm_links_lead_to_a_package_that_the_root_cannot_see(tmp_path):
    store = "node_modules/.pnpm"
    write_files(
        project(tmp_path),
        {
            f"{store}/tags@1/node_modules/{TAGS}/dist/manifest.json": manifest(TAGS, entry("Tag")),
            f"{store}/tags@1/node_modules/{TAGS}/package.json": json.dumps(
                {"dependencies": {USERS: "1"}}
            ),
            f"{store}/users@1/node_modules/{USERS}/dist/manifest.json": manifest(
                USERS, entry("User")
            ),
            f"{store}/unused@1/node_modules/x/dist/manifest.json": manifest("x", entry("Unused")),
        },
    )
    (tmp_path / "node_modules/@happyvertical").mkdir()
    (tmp_path / "node_modules" / TAGS).symlink_to(tmp_path / store / "tags@1/node_modules" / TAGS)
    hidden = tmp_path / store / "users@1/node_modules" / USERS
    (tmp_path / store / "tags@1/node_modules" / USERS).symlink_to(hidden)
    (tmp_path / "node_modules/loop").symlink_to("loop")
    assert list(boot_project(tmp_path).tables) == ["tags", "users"]


def test_only_declared_packages_come_from_a_parent_folder(tmp_path):
    write_files(
        tmp_path,
        {
            "apps/web/package.json": json.dumps({"devDependencies": {TAGS: "1", "../..": "1"}}),
            f"node_modules/{TAGS}/dist/manifest.json": manifest(TAGS, entry("Tag")),
            f"node_modules/{USERS}/dist/manifest.json": manifest(USERS, entry("User")),
        },
    )
    assert list(boot_project(project(tmp_path / "apps/web")).tables) == ["tags"]


@pytest.mark.parametrize(
    ("exported", "table"),
    [
        ("./lib/m.json", "exports"),
        ({"types": "./lib/m.d.ts", "import": ["./lib/none.json", "./lib/m.json"]}, "exports"),
        ("./lib/test.json", "fallbacks"),
        ("./../outside.json", "fallbacks"),
        ("./lib/link.json", "fallbacks"),
        (7, "fallbacks"),
    ],
)
def test_a_package_may_export_its_manifest(tmp_path, exported, table):
    files = {
        "p/package.json": json.dumps({"exports": {"./manifest": exported}}),
        "p/lib/m.json": manifest("p", entry("Export")),
        "p/lib/test.json": manifest("p", entry("Test"), artifactPurpose="test"),
        "p/.smrt/manifest.json": manifest("p", entry("Fallback")),
        "outside.json": manifest("p", entry("Outsider")),
    }
    modules = write_files(project(tmp_path) / "node_modules", files)
    (modules / "p/lib/link.json").symlink_to(modules / "outside.json")
    assert list(boot_project(tmp_path).tables) == [table]


def test_a_broken_package_is_reported_and_a_foreign_manifest_is_not(tmp_path):
    write_files(
        project(tmp_path, entry("Note")),
        {
            "node_modules/cut/dist/manifest.json": manifest("cut", entry("Cut"))[:-9],
            "node_modules/pwa/dist/manifest.json": "{ icons: [] }",
            "node_modules/vite/dist/manifest.json": '{"main.js": {}}',
        },
    )
    registry = boot_project(tmp_path)
    assert list(registry.tables) == ["notes"]
    assert codes_of(registry) == ["boot_dependency_manifest_invalid"]
    assert [gap.object for gap in registry.unchecked] == ["cut"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "manifest.json:1 is empty"),
        ('{\n"objects": {,', "manifest.json:2 is not valid JSON"),
        ("[]", "does not hold a JSON object"),
        ("{}", "objects is missing"),
        ('{"objects": []}', "objects must be an object"),
        ('{"objects": {}, "smrtDependencies": [1]}', "smrtDependencies.0 must be a string"),
        ('{"objects": NaN}', "holds NaN"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_project_manifest_is_an_error_and_no_other_takes_over(tmp_path, text, cause):
    write_files(tmp_path, {".smrt/manifest.json": text, "dist/manifest.json": manifest("a")})
    with pytest.raises(ManifestError, match=cause):
        boot_project(tmp_path)


def test_a_web_manifest_in_dist_is_not_the_projects(tmp_path):
    registry = boot_project(write_files(tmp_path, {"dist/manifest.json": '{"icons": []}'}))
    assert registry.manifests == []
    assert codes_of(registry) == ["boot_project_manifest_missing"]


def test_a_manifest_saved_on_windows_reads_the_same(tmp_path):
    path = example_project(tmp_path) / ".smrt/manifest.json"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert len(boot_project(tmp_path).tables) == 7


def test_a_named_manifest_boots_with_the_packages_of_its_own_project(tmp_path):
    app = example_project(tmp_path / "app")
    assert "brands" in boot_project(tmp_path, app / ".smrt/manifest.json").tables


def test_a_rebuilt_manifest_is_picked_up(tmp_path):
    assert list(boot_project(project(tmp_path, entry("Old"))).tables) == ["olds"]
    assert list(boot_project(project(tmp_path, entry("Mouse"))).tables) == ["mice"]


def test_an_unbuilt_app_reads_its_unbuilt_workspace_packages_from_source(tmp_path):
    app = example_workspace(tmp_path)
    (tmp_path / "catalog/node_modules").mkdir()
    (tmp_path / "catalog/node_modules/shop").symlink_to(app)  # a cycle
    write_files(tmp_path, {"elsewhere/a.ts": "@smrt() class Stray extends SmrtObject {}"})
    (app / "node_modules/no-package").symlink_to(tmp_path / "elsewhere")
    registry = boot_project(app)
    assert (len(registry.objects), len(registry.tables), registry.unchecked) == (10, 7, [])
    assert registry.objects["@example/shop:GiftCard"].table_name == "products"

    write_files(tmp_path, {"catalog/src/Brand.ts": "@smrt() class Brand { = }"})
    assert "in @example/catalog, src/Brand.ts:1" in boot_project(app).unchecked[0].reason


def test_a_built_app_needs_its_workspace_packages_built(tmp_path):
    app = project(example_workspace(tmp_path), smrtDependencies=["@example/catalog"])
    assert [gap.object for gap in boot_project(app).unchecked] == ["@example/catalog"]


def test_a_fresh_clone_names_the_packages_that_it_lacks(tmp_path):
    declared = dict.fromkeys((USERS, "@happyvertical/smrt-core", "svelte"), "1")
    files = {
        "package.json": json.dumps({"name": "app", "dependencies": declared}),
        "src/note.ts": "@smrt() class Note extends SmrtObject {}",
    }
    assert [gap.object for gap in boot_project(write_files(tmp_path, files)).unchecked] == [USERS]
