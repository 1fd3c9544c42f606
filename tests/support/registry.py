"""Small s-m-r-t projects, written from a few lines."""

import json
import re
import shutil

from smrt_diag.smrt.scan.scanner import scan_texts
from tests.support.files import FIXTURES, example_project, outside_fixture, write_files

SOURCES = FIXTURES / "example-source"
DDL_FILES = [
    ("example-shop", "sqlite"),
    ("example-shop", "postgres"),
    ("example-shop", "duckdb"),
    ("smrt-ads", "sqlite"),
    ("smrt-ads", "postgres"),
    ("smrt-tags", "sqlite"),
    ("smrt-tags", "postgres"),
]


def app_with_ddl(root, app, engine):
    """Lay out a fixture app under `root`, and return the statements that make its database."""
    if app == "example-shop":
        folder = FIXTURES / "manifests"
        example_project(root)
    else:
        folder = outside_fixture(f"manifests/{app}.manifest.json").parent
        write_files(root, {".smrt/manifest.json": (folder / f"{app}.manifest.json").read_text()})
    script = re.sub(r"(?m)^--.*\n", "", (folder / "ddl" / f"{app}.{engine}.sql").read_text())
    return [statement.strip() for statement in script.split(";")[:-1]]


def entry(name, fields=None, *, extends="SmrtObject", config=None, **more):
    """Return a manifest entry. A field may be given as its type alone."""
    fields = {k: {"type": v} if isinstance(v, str) else v for k, v in (fields or {}).items()}
    base = {"className": name, "extends": extends, "fields": fields, "methods": {}}
    return {**base, "decoratorConfig": config or {}, **more}


def manifest(package, *entries, **more):
    objects = {f"{package}:{one['className']}": one for one in entries}
    return json.dumps({"packageName": package, "moduleType": "smrt", "objects": objects, **more})


def project(root, *entries, packages=None, **more):
    """Write the app `@t/app`, and installed packages given as {name: entries}."""
    files = {".smrt/manifest.json": manifest("@t/app", *entries, **more)}
    for name, own in (packages or {}).items():
        files[f"node_modules/{name}/dist/manifest.json"] = manifest(name, *own)
    return write_files(root, files)


def add_example_sources(root):
    shutil.copytree(SOURCES / "shop", root, dirs_exist_ok=True)
    return root


def example_workspace(root):
    """Lay out the sample app's two packages, linked and not built, and return the app's folder."""
    shutil.copytree(SOURCES, root, dirs_exist_ok=True)
    write_files(root, {"pnpm-workspace.yaml": "packages: [shop, catalog]"})
    (root / "shop/node_modules/@example").mkdir(parents=True)
    (root / "shop/node_modules/@example/catalog").symlink_to("../../../catalog")
    return root / "shop"


def scan(source, **other_files):
    """Scan `model.ts`, and other files given by their stem."""
    texts = {f"{stem}.ts": text for stem, text in {"model": source, **other_files}.items()}
    return scan_texts(texts, "@t/app")


def codes_of(answer):
    return [found["code"] for found in answer.diagnostics]
