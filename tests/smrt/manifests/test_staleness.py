import os
import subprocess
import sys
import time

import pytest

from smrt_diag.smrt.manifests.boot import boot_project
from smrt_diag.smrt.manifests.staleness import stale_manifest
from tests.support.files import example_project, write_files
from tests.support.registry import add_example_sources

OBJECTS = "src/lib/objects"


@pytest.fixture
def app(tmp_path):
    return add_example_sources(example_project(tmp_path))


def warnings(root, **options):
    return [found["message"] for found in stale_manifest(root, boot_project(root), **options)]


def edit(root, name, old, new):
    path = root / OBJECTS / f"{name}.ts"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_fresh_checkout_is_no_warning(app):
    os.utime(app / ".smrt/manifest.json", (0, 0))
    assert warnings(app) == []


def test_an_app_deployed_without_sources_is_no_warning(tmp_path):
    assert warnings(write_files(example_project(tmp_path), {"server.js": "listen()"})) == []


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("Order", "totalCents: number = 0;", "// In cents.\n totalCents: number = 0; total() {}"),
        ("Order", "placedAt?: Date;", "placedAt?: Date; private cache = 1;"),
        ("Order", "totalCents: number = 0", "totalCents: number = ZERO"),
        ("Order", "placedAt?: Date;", "placedAt?: Date; createdAt?: Date;"),
        ("Order", "placedAt?: Date;", "@field({ required: isStrict() }) placedAt!: string;"),
        ("Order", "export class", "export class class"),
        ("Customer", "displayName: string = ''", "displayName = ''"),
    ],
)
def test_an_edit_that_may_build_the_same_is_no_warning(app, name, old, new):
    edit(app, name, old, new)
    assert warnings(app) == []


@pytest.mark.parametrize(
    ("name", "old", "new", "finding"),
    [
        ("Order", "placedAt?: Date;", "placedAt?: Date; note?: string;", "the new field note"),
        ("Order", "placedAt?: Date;", "", "no longer has the field placedAt"),
        ("Order", "totalCents: number = 0", "totalCents: number = 0.0", "type of totalCents"),
        ("Order", "'draft'", "'open'", "default of status"),
        ("Order", "placedAt?", "placedAt!", "`required` of placedAt"),
        ("Order", "status = 'open'", "status = 'new'", "changes its indexes"),
        ("Order", "tenantScoped: true,", "", "changes its tenant scope"),
        ("Order", "totalCents", "@field({ indexed: true }) totalCents", "`indexed` of totalCents"),
        ("AuditNote", "@smrt()", "@smrt({ tableName: 'notes' })", "changes its tableName"),
        ("AuditNote", "@smrt()", "@smrt({ idType: 'text' })", "changes its idType"),
        ("Order", "tenantScoped: true,", "tenantScoped: true, conflictColumns: ['a'],", "conflict"),
        ("AuditNote", "required: true", "required: true, unique: true", "`unique` of body"),
        ("GiftCard", "expiresAt?: Date;", "", "no longer has the field expiresAt"),
    ],
)
def test_a_changed_model_is_named(app, name, old, new, finding):
    edit(app, name, old, new)
    (message,) = warnings(app)
    assert finding in message
    assert f"{OBJECTS}/{name}.ts" in message


def test_added_and_removed_classes(app):
    (app / OBJECTS / "AuditNote.ts").unlink()
    new = "@smrt() class Coupon extends SmrtObject {}"
    write_files(app, {"src/Coupon.ts": new, "scripts/x.ts": new.replace("Coupon", "Sample")})
    assert [message.partition(": ")[2] for message in warnings(app)] == [
        "src/Coupon.ts declares Coupon, which it lacks",
        "no source file declares AuditNote any more",
    ]


def test_a_child_is_compared_when_only_its_own_file_is_newer(app):
    write_files(app, {"src/Voucher.ts": "@smrt() class Voucher extends GiftCard {}"})
    edit(app, "GiftCard", "reloadable: boolean = false", "reloadable: boolean = true")
    os.utime(app / "src/Voucher.ts", (0, 0))
    assert [message.split(", ")[-1] for message in warnings(app)] == [
        "GiftCard changes the default of reloadable"
    ]


def test_sources_older_than_the_manifest_are_parsed_only_on_request(app):
    edit(app, "Order", "placedAt?: Date;", "")
    os.utime(app / ".smrt/manifest.json", (time.time() + 60,) * 2)
    program = (
        "import sys, pathlib; from smrt_diag.smrt.manifests.source import load_manifests; "
        "assert not load_manifests(pathlib.Path.cwd(), None).diagnostics; "
        "assert not {'tree_sitter', 'pydantic'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], cwd=app, check=True)
    assert len(warnings(app, thorough=True)) == 1


def test_a_class_that_left_a_file_which_is_still_there_is_named(app):
    write_files(app, {f"{OBJECTS}/AuditNote.ts": "export {}"})
    (message,) = warnings(app)
    assert message.endswith("no source file declares AuditNote any more")


def test_a_class_in_a_folder_of_tests_is_no_warning(app):
    write_files(app, {"src/fixtures/Sample.ts": "@smrt() class Sample extends SmrtObject {}"})
    assert warnings(app) == []


def test_warnings_past_twenty_are_counted(app):
    classes = [f"@smrt() class New{number} extends SmrtObject {{}}" for number in range(23)]
    found = warnings(write_files(app, {"src/new.ts": "\n".join(classes)}))
    assert len(found) == 20
    assert found[-1].endswith("New19, which it lacks (and 3 more classes differ)")
