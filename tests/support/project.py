"""Small s-m-r-t projects on disk, built or not, in git or not."""

import json
import os
import shutil
import subprocess

from smrt_diag.smrt.scan.scanner import scan_sources
from tests.support.files import missing_program, write_files

AGENT_DOCS = {"AGENTS.md": "# Rules\n", "CLAUDE.md": "@AGENTS.md\n"}


def package_json(name, **keys):
    return json.dumps({"name": name, "version": "1.0.0", "private": True, **keys})


def model(name, *members, options="", base="SmrtObject"):
    body = "".join(f"  {member};\n" for member in members)
    return f"@smrt({options})\nexport class {name} extends {base} {{\n{body}}}\n"


SHOP = {
    "package.json": package_json("@acme/shop"),
    **AGENT_DOCS,
    "src/Customer.ts": model("Customer", "email: string = ''"),
    "src/Order.ts": model(
        "Order", "@foreignKey('Customer') customerId: string = ''", "totalCents: number = 0"
    ),
}


def shop(root, changes=None):
    return write_files(root, SHOP | (changes or {}))


def build(folder):
    """Write the manifest that the framework's build would."""
    scanned = scan_sources(folder)
    objects = {key: entry | {"source": None} for key, entry in scanned.entries.items()}
    document = {"packageName": scanned.package_name, "moduleType": "smrt", "objects": objects}
    return write_files(folder, {".smrt/manifest.json": json.dumps(document)})


def git(root, *arguments):
    if not shutil.which("git"):
        missing_program("git")
    settings = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    environment = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
    environment["GIT_CONFIG_GLOBAL"] = os.devnull
    command = ["git", "-C", root, *settings, *arguments]
    return subprocess.run(command, check=True, capture_output=True, env=environment).stdout


def commit(root):
    if not (root / ".git").exists():
        git(root, "init", "--initial-branch=main")
    git(root, "add", "--all")
    git(root, "commit", "--message=Save")
    return root


def codes_of(problems):
    return [problem["code"] for problem in problems]
