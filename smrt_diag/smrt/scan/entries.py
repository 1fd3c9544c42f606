"""One `@smrt` class as a manifest entry, before it inherits from other registered classes."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from tree_sitter import Node

from smrt_diag.smrt.javascript.syntax import line_of, operands, text_of
from smrt_diag.smrt.manifests import naming
from smrt_diag.smrt.manifests.classes import FRAMEWORK_BASES, MAX_ANCESTORS
from smrt_diag.smrt.manifests.records import Json
from smrt_diag.smrt.scan.decorators import Decorator, DecoratorReader, Doubt
from smrt_diag.smrt.scan.members import read_members
from smrt_diag.smrt.scan.modules import CLASS_NODES, Declaration, Module, Sources


class ScannedClass(NamedTuple):
    key: str
    entry: Json
    doubts: list[Doubt]


class EntryReader:
    """Reads the model classes of one package, given the names of its installed packages."""

    def __init__(self, sources: Sources, package: str | None, installed: Collection[str]) -> None:
        self._sources, self._package, self._installed = sources, package, installed

    def read(self, module: Module) -> Iterator[ScannedClass]:
        for name, node in module.declarations.items():
            if name and node.type in CLASS_NODES:
                reader = DecoratorReader(self._sources, module)
                decorators = class_decorators(reader, node)
                if "smrt" in decorators:
                    entry = self._entry(name, node, reader, decorators)
                    yield ScannedClass(
                        entry.get("qualifiedName", name.lower()), entry, reader.doubts
                    )

    def _entry(
        self, name: str, node: Node, reader: DecoratorReader, decorators: dict[str, Decorator]
    ) -> Json:
        config = reader.options(decorators["smrt"])
        members = read_members(reader, node)
        entry: Json = {
            "name": name.lower(),
            "className": name,
            "collection": config.get("collection") or naming.collection_name(name),
            "filePath": reader.module.path,
            "fields": members.fields,
            "methods": members.methods,
            "decoratorConfig": config,
            "exportName": name,
            "collectionExportName": f"{name}Collection",
            "source": {
                "line": line_of(node.child_by_field_name("name") or node),
                "fields": members.origins,
            },
        }
        if self._package:
            entry |= {"qualifiedName": self._qualified(name), "packageName": self._package}
        if "TenantScoped" in decorators:
            config["tenantScoped"] = reader.options(decorators["TenantScoped"])
            entry["tenantScopeSource"] = "TenantScoped"
        self._add_parent(entry, Declaration(reader.module, node), reader.doubts)
        return entry

    def _qualified(self, name: str) -> str:
        return f"{self._package}:{name}" if self._package else name

    def _add_parent(self, entry: Json, link: Declaration, doubts: list[Doubt]) -> None:
        """Name the nearest parent that is a model, and take the members of plain ones between."""
        seen = {link.node}
        while (clause := _extends_clause(link.node)) and len(seen) <= MAX_ANCESTORS:
            written = text_of(clause.child_by_field_name("value"))
            name, package = link.module.original_name(written), self._package_of(link, written)
            entry.setdefault("extends", name)
            if arguments := operands(clause.child_by_field_name("type_arguments")):
                entry.setdefault("extendsTypeArg", link.module.original_name(text_of(arguments[0])))
            is_outside = package or name in FRAMEWORK_BASES
            parent = None if is_outside else self._sources.find(link.module, written, CLASS_NODES)
            if parent and parent.node not in seen and self._absorb(entry, parent, doubts):
                seen.add(parent.node)
                link = parent
                continue
            if package and name not in FRAMEWORK_BASES:
                entry["extendsQualified"] = f"{package}:{name}"
            elif len(seen) > 1:
                entry["extendsQualified"] = self._qualified(name) if parent else name
            return
        if len(seen) > 1:
            entry["extendsQualified"] = "SmrtClass"  # the plain classes were the whole chain

    def _package_of(self, link: Declaration, written: str) -> str | None:
        parts = (link.module.origin(written) or "").split("/")
        package = "/".join(parts[: 2 if parts[0].startswith("@") else 1])
        return package if package in self._installed else None

    def _absorb(self, entry: Json, parent: Declaration, doubts: list[Doubt]) -> bool:
        """Take the members of a parent that is no model, and so has no table of its own."""
        reader = DecoratorReader(self._sources, parent.module)
        if parent.module.error or "smrt" in class_decorators(reader, parent.node):
            return False
        members = read_members(reader, parent.node)
        entry["fields"] = members.fields | entry["fields"]
        entry["methods"] = members.methods | entry["methods"]
        doubts += reader.doubts
        return True


def class_decorators(reader: DecoratorReader, node: Node) -> dict[str, Decorator]:
    # Those before `export` belong to the export statement.
    holders = (node.parent, node) if node.parent and node.parent.parent else (node,)
    return {decorator.name: decorator for decorator in reader.decorators(*holders)}


def _extends_clause(class_node: Node) -> Node | None:
    for heritage in class_node.named_children:
        if heritage.type == "class_heritage":
            return next((c for c in heritage.named_children if c.type == "extends_clause"), None)
    return None
