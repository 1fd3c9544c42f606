"""The data types of a boot: manifests, registered classes, merged tables and the registry.

Entries, fields, columns and indexes stay in the manifest's own JSON shape, which `shapes` lists.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from smrt_diag.codes import Code, Diagnostic
from smrt_diag.connection import provenance
from smrt_diag.model import Name, Unchecked

Json = dict[str, Any]


@dataclass(slots=True, eq=False, kw_only=True)
class Problems:
    """What went wrong, and what a diff therefore cannot vouch for."""

    diagnostics: list[Diagnostic] = field(default_factory=list)
    # The `skip` of each names a table without a database schema, which only a diff knows.
    unchecked: list[Unchecked] = field(default_factory=list)

    def leave_out(
        self, subject: str, code: Code, message: str, table: str | None = None
    ) -> Diagnostic:
        """Record a fault that keeps `subject`, and its table if it is known, out of a diff.

        Returns the new diagnostic, so that the caller can add a file or a line to it.
        """
        skip = Name("", table) if table else None
        self.unchecked.append(Unchecked(subject, f"{message}. {code.next_step}", skip))
        diagnostic = code.diagnostic(message)
        self.diagnostics.append(diagnostic)
        return diagnostic


@dataclass(slots=True, eq=False)
class Manifest(Problems):
    """One package's objects, read from a manifest file or scanned from its source."""

    kind: Literal["project", "dependency"]
    path: Path | None  # None for a scan
    label: str  # how messages name it
    package_name: str | None = None
    package_version: str | None = None
    # By manifest key. Each has `className`, `fields`, `methods` and `decoratorConfig`.
    entries: dict[str, Json] = field(default_factory=dict)
    dependencies: tuple[str, ...] = ()
    texts: dict[str, str] = field(default_factory=dict, repr=False)  # a scan's files, by path


@dataclass(slots=True, eq=False)
class RegisteredObject:
    """A class, with its place among the other registered classes."""

    key: str  # the qualified name, or the manifest key if there is no package
    name: str
    package: str | None
    entry: Json = field(repr=False)
    manifest: Manifest = field(repr=False)
    ancestors: tuple["RegisteredObject", ...] = field(default=(), repr=False)  # oldest first
    # With single-table inheritance (`tableStrategy: "sti"`), a family of classes shares the table
    # of its root. This is that root, which may be the class itself.
    sti_root: "RegisteredObject | None" = field(default=None, repr=False)
    table_name: str | None = None  # for a collection, its item's
    owns_table: bool = True  # False for collections, abstract classes and framework bases
    is_table_renamed: bool = False  # whether `smrt.tableNames` moves it to another table

    @property
    def chain(self) -> tuple["RegisteredObject", ...]:
        """Its registered ancestors, oldest first, and then itself."""
        return (*self.ancestors, self)

    @property
    def config(self) -> Json:
        """The options of its `@smrt` decorator."""
        config: Json = self.entry["decoratorConfig"]
        return config

    @property
    def fields(self) -> dict[str, Json]:
        fields: dict[str, Json] = self.entry["fields"]
        return fields

    @property
    def schema_block(self) -> Json:
        """The columns, indexes and checks that the build wrote for it. Empty if it wrote none."""
        block: Json = self.entry.get("schema", {})
        return block

    @property
    def table_root(self) -> "RegisteredObject":
        """The class that decides its table: its single-table family's root, or else itself."""
        return self.sti_root or self


@dataclass(slots=True, eq=False)
class MergedTable:
    """The table that a class, or a single-table family, expects."""

    name: str
    objects: list[RegisteredObject] = field(repr=False)  # the family's root first
    columns: dict[str, Json]
    indexes: list[Json]
    checks: list[Json] = field(default_factory=list)

    @property
    def root(self) -> RegisteredObject:
        """The class whose options decide the table's name, id type and conflict key."""
        return self.objects[0]

    @property
    def is_shared(self) -> bool:
        """Whether each row names its class in `_meta_type`."""
        return "_meta_type" in self.columns


@dataclass(slots=True, eq=False)
class Registry(Problems):
    """A project's objects and tables, with what could not be booted."""

    manifests: list[Manifest]  # the project's first
    objects: dict[str, RegisteredObject] = field(default_factory=dict)  # by `key`
    tables: dict[str, MergedTable] = field(default_factory=dict)  # sorted by name

    @property
    def project(self) -> Manifest | None:
        """The project's own manifest, unless only its packages were found."""
        return next((found for found in self.manifests if found.kind == "project"), None)

    @property
    def provenance(self) -> str:
        """The label for answers: from source if any package was scanned, else from manifests."""
        scanned = any(manifest.path is None for manifest in self.manifests)
        return provenance.SOURCE_SCAN if scanned else provenance.MANIFEST

    @property
    def missing_packages(self) -> list[str]:
        """The packages that a manifest depends on, and that are neither installed nor inlined."""
        present = {found.package for found in self.objects.values()}
        present.update(found.package_name for found in self.manifests)
        wanted = {name for found in self.manifests for name in found.dependencies}
        return sorted(name for name in wanted if name not in present)

    @property
    def class_names(self) -> frozenset[str]:
        """Every name under which a stored row may refer to a registered class."""
        names: set[str] = set()
        for found in self.objects.values():
            for link in found.chain:
                names.update((link.key, link.name))
                names.update(link.config.get("previousQualifiedNames", ()))
        return frozenset(names)

    @property
    def sensitive_tables(self) -> frozenset[str]:
        """The tables of classes that are marked `sensitive`, or inherit the mark."""
        return frozenset(
            found.table_name
            for found in self.objects.values()
            if found.table_name and any(link.config.get("sensitive") for link in found.chain)
        )
