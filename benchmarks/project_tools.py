"""Time introspect-project on a generated app, from its manifest and from its source."""

import json
import random
import tempfile
import time
from pathlib import Path

PACKAGE = "@bench/app"
SIZES = (200, 2_000)

_NOUNS = ("Account", "Booking", "Invoice", "Member", "Order", "Product", "Review", "Ticket")
_FIELDS = (
    "title: string = ''",
    "notes: string | null = null",
    "status: 'draft' | 'open' | 'closed' = 'draft'",
    "position: number = 0",
    "weight: number = 0.0",
    "archived: boolean = false",
    "dueAt?: Date",
    "labels: string[] = []",
    "settings: Record<string, unknown> = {}",
    "externalRef: string = ''",
    "priceCents: number = 0",
)


def write_app(root, objects, *, seed=0, manifest=True, source=True):
    """Write an app with this many model classes under `root`, and return `root`.

    The manifest is what a scan of the sources gives, so the two describe the same tables.
    """
    from smrt_diag.smrt.scan.scanner import scan_texts

    randomness = random.Random(seed)
    names = [f"Area{number}{randomness.choice(_NOUNS)}" for number in range(objects)]
    texts = {
        f"src/lib/objects/group{number // 50}/{name}.ts": _model(name, names[:number], randomness)
        for number, name in enumerate(names)
    }
    files = {"package.json": json.dumps({"name": PACKAGE, "version": "1.0.0"})}
    if source:
        files |= texts
    if manifest:
        files[".smrt/manifest.json"] = _manifest(scan_texts(texts, PACKAGE).entries)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root


def _model(name, earlier, randomness):
    members = [f"  {field};" for field in randomness.sample(_FIELDS, randomness.randint(4, 10))]
    # DuckDB cannot build the framework's foreign keys, so an app that runs there turns them off.
    options = "{ constraint: { engines: ['postgres', 'sqlite'] } }"
    for number, target in enumerate(randomness.sample(earlier, min(len(earlier), 2))):
        members.append(f"  @foreignKey('{target}', {options})\n  link{number}Id: string = '';")
    tenancy = randomness.choice(("", "", "option", "decorator"))
    return "\n".join(
        [
            "import { SmrtObject, foreignKey, smrt } from '@happyvertical/smrt-core';",
            *(
                [
                    "import { TenantScoped } from '@happyvertical/smrt-tenancy';",
                    "",
                    "@TenantScoped()",
                ]
                if tenancy == "decorator"
                else [""]
            ),
            "@smrt({ tenantScoped: true })" if tenancy == "option" else "@smrt()",
            f"export class {name} extends SmrtObject {{",
            *members,
            "",
            "  async summary(locale?: string): Promise<string> {",
            "    return `${this.slug} (${locale ?? 'en'})`;",
            "  }",
            "}\n",
        ]
    )


def _manifest(entries):
    from smrt_diag.smrt.manifests.ddl import preview

    for schema in (entry["schema"] for entry in entries.values()):
        schema["ddl"] = preview(schema["tableName"], schema["columns"])
    scan_only = ("source", "tenantScopeSource")
    objects = {
        key: {name: value for name, value in entry.items() if name not in scan_only}
        for key, entry in entries.items()
    }
    header = {"version": "1.0.0", "timestamp": 0, "packageName": PACKAGE, "moduleType": "smrt"}
    return json.dumps({**header, "objects": objects}, indent=2)


def measure(objects, *, seed=0, runs=5):
    """Return the best seconds of CPU time for json.load, the manifest path and the source path."""
    from smrt_diag import introspect_project

    def introspect(root, expected_source):
        data = introspect_project(root).data
        assert (data["manifestSource"], data["objectCount"]) == (expected_source, objects), data

    def load(root):
        with (root / ".smrt/manifest.json").open(encoding="utf-8") as file:
            json.load(file)

    with tempfile.TemporaryDirectory() as folder:
        built = write_app(Path(folder, "built"), objects, seed=seed)
        unbuilt = write_app(Path(folder, "unbuilt"), objects, seed=seed, manifest=False)
        contenders = {
            "json.load": lambda: load(built),
            "manifest": lambda: introspect(built, "manifest"),
            "source": lambda: introspect(unbuilt, "scanner"),
        }
        rounds = [{name: _cpu_time(run) for name, run in contenders.items()} for _ in range(runs)]
    return {name: min(times[name] for times in rounds) for name in contenders}


def _cpu_time(run):
    started = time.process_time()
    run()
    return time.process_time() - started


def table(sizes=SIZES):
    print("| Objects | `json.load` | From the manifest | Ratio | From source | Source, each |")
    print("|---|---|---|---|---|---|")
    for objects in sizes:
        load, manifest, source = (seconds * 1000 for seconds in measure(objects).values())
        print(
            f"| {objects:,} | {load:.1f} ms | {manifest:.1f} ms | {manifest / load:.1f}x "
            f"| {source:.0f} ms | {source / objects:.2f} ms |"
        )
