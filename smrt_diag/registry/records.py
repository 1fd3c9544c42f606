"""What booting produces. Entries, columns and indexes stay in the manifest's own JSON shape."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from smrt_diag import provenance
from smrt_diag.codes import Diagnostic
from smrt_diag.model import Unchecked

Json = dict[str, Any]
ManifestKind = Literal["project", "dependency"]


@dataclass(slots=True, eq=False)
class Manifest:
    """One package's objects, read from a manifest file or scanned from its source."""

    kind: ManifestKind
    path: Path | None  # None for a scan
    label: str  # how messages name it
    package_name: str | None = None
    package_version: str | None = None
    # By manifest key. Each has `className`, `fields`, `methods` and `decoratorConfig`.
    entries: dict[str, Json] = field(default_factory=dict)
    dependencies: tuple[str, ...] = ()
    scanned_files: int = 0
    diagnostics: list[Diagnostic] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)  # `skip` holds a bare table name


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
class Registry:
    """A project's objects and tables, with what could not be booted."""

    manifests: list[Manifest]  # the project's first
    objects: dict[str, RegisteredObject] = field(default_factory=dict)  # by `key`
    tables: dict[str, MergedTable] = field(default_factory=dict)  # sorted by name
    diagnostics: list[Diagnostic] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)

    @property
    def project(self) -> Manifest | None:
        return next((found for found in self.manifests if found.kind == "project"), None)

    @property
    def provenance(self) -> str:
        scanned = self.project is not None and self.project.path is None
        return provenance.SOURCE_SCAN if scanned else provenance.MANIFEST

    @property
    def class_names(self) -> frozenset[str]:
        """Every name under which a stored row may refer to a registered class."""
        return frozenset(
            name
            for found in self.objects.values()
            for name in (found.key, found.name, *found.config.get("previousQualifiedNames", ()))
        )

    @property
    def sensitive_tables(self) -> frozenset[str]:
        """The tables of classes that are marked `sensitive`, or inherit the mark."""
        return frozenset(
            found.table_name
            for found in self.objects.values()
            if found.table_name
            and any(member.config.get("sensitive") for member in (*found.ancestors, found))
        )
