"""What booting produces. Entries, columns and indexes stay in the manifest's own JSON shape."""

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
    unchecked: list[Unchecked] = field(default_factory=list)  # `skip` has no schema yet

    def leave_out(
        self, subject: str, code: Code, message: str, table: str | None = None
    ) -> Diagnostic:
        """Record a fault that keeps `subject`, and its table if it is known, out of a diff."""
        skip = Name("", table) if table else None
        self.unchecked.append(Unchecked(subject, f"{message}. {code.next_step}", skip))
        self.diagnostics.append(code.diagnostic(message))
        return self.diagnostics[-1]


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
    sti_root: "RegisteredObject | None" = field(default=None, repr=False)  # may be itself
    table_name: str | None = None  # for a collection, its item's
    owns_table: bool = True  # False for collections, abstract classes and framework bases
    is_rebound: bool = False  # whether `smrt.tableNames` moves it to another table

    @property
    def chain(self) -> tuple["RegisteredObject", ...]:
        return (*self.ancestors, self)

    @property
    def config(self) -> Json:
        config: Json = self.entry["decoratorConfig"]
        return config

    @property
    def fields(self) -> dict[str, Json]:
        fields: dict[str, Json] = self.entry["fields"]
        return fields


@dataclass(slots=True, eq=False)
class MergedTable:
    """The table that a class, or a single-table family, expects."""

    name: str
    objects: list[RegisteredObject] = field(repr=False)  # the family's root first
    columns: dict[str, Json]
    indexes: list[Json]
    checks: list[Json] = field(default_factory=list)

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
        return next((found for found in self.manifests if found.kind == "project"), None)

    @property
    def provenance(self) -> str:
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
        return frozenset(
            name
            for found in self.objects.values()
            for member in found.chain
            for name in (member.key, member.name, *member.config.get("previousQualifiedNames", ()))
        )

    @property
    def sensitive_tables(self) -> frozenset[str]:
        """The tables of classes that are marked `sensitive`, or inherit the mark."""
        return frozenset(
            found.table_name
            for found in self.objects.values()
            if found.table_name and any(member.config.get("sensitive") for member in found.chain)
        )
