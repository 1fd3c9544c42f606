"""Registering classes: who is who, who extends whom, and which table each one is stored in."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from smrt_diag.smrt.manifests import naming
from smrt_diag.smrt.manifests.reading import COLLECTION_BASES, declared_table
from smrt_diag.smrt.manifests.records import Json, Manifest, RegisteredObject

MAX_ANCESTORS = 100

CORE_PACKAGE = "@happyvertical/smrt-core"
_REPORTS_PACKAGE = "@happyvertical/smrt-reports"

# The framework's own classes, which have no tables, with the package of each.
FRAMEWORK_BASES = {
    "SmrtObject": CORE_PACKAGE,
    "SmrtClass": CORE_PACKAGE,
    "SmrtCollection": CORE_PACKAGE,
    "SmrtJunction": CORE_PACKAGE,
    "SmrtJunctionBase": CORE_PACKAGE,
    "SmrtHierarchical": CORE_PACKAGE,
    "SmrtPolymorphicAssociation": CORE_PACKAGE,
    "SmrtReport": _REPORTS_PACKAGE,
    "SmrtReportCollection": _REPORTS_PACKAGE,
}
# s-m-r-t ends a chain of ancestors before these.
_ROOT_BASES = ("SmrtObject", "SmrtClass", "SmrtCollection")


def parent_reference(entry: Json) -> str:
    """Return what an entry extends, as `package:Class` or `Class`, or "" if nothing."""
    return str(entry.get("extendsQualified") or entry.get("extends") or "")


def extended_names(found: RegisteredObject) -> set[str]:
    """Return the simple names of all that a class extends, whether registered or not."""
    return {naming.simple_name(parent_reference(link.entry)) for link in found.chain}


def unregistered_parent(found: RegisteredObject) -> str | None:
    """Return the name at which a class's chain breaks off before it reaches the framework."""
    oldest = found.chain[0]
    name = naming.simple_name(parent_reference(oldest.entry))
    return name if name and name not in FRAMEWORK_BASES else None


class ClassIndex:
    """The classes of some manifests, each linked to its ancestors and its table.

    Where a class arrives twice, the first copy stays. `table_names` is `smrt.tableNames` of the
    project's config. Namesakes are classes whose names are equal apart from case.
    """

    def __init__(
        self, manifests: Iterable[Manifest], table_names: Mapping[str, str] | None = None
    ) -> None:
        self.objects: dict[str, RegisteredObject] = {}
        # Each class whose parent could be any of several, with those candidates.
        self.ambiguous_parents: dict[RegisteredObject, list[RegisteredObject]] = {}
        self._namesakes: defaultdict[str, list[RegisteredObject]] = defaultdict(list)
        # As `objects`, but the key of a class that was dropped leads to the one that stayed.
        self._by_key: dict[str, RegisteredObject] = {}
        for manifest in manifests:
            for key, entry in manifest.entries.items():
                self._register(key, entry, manifest)
        self._link_ancestors()
        self._assign_tables(table_names or {})
        self._replace_extended_namesakes()

    def resolve(self, reference: str, package: str | None) -> list[RegisteredObject]:
        """Return the classes that `Class` or `package:Class` may mean when `package` uses it."""
        if ":" in reference:
            return [self._by_key[reference]] if reference in self._by_key else []
        return _best_matches(self._namesakes.get(reference.lower(), []), reference, package)

    @cached_property
    def by_table(self) -> dict[str | None, list[RegisteredObject]]:
        """The classes that claim each table. Of a single-table family, only the root is listed."""
        owners = defaultdict(list)
        for found in self.objects.values():
            if found.owns_table and found.table_root is found:
                owners[found.table_name].append(found)
        return dict(owners)

    def _register(self, manifest_key: str, entry: Json, manifest: Manifest) -> None:
        name = entry["className"]
        package = entry.get("packageName") or manifest.package_name
        key = f"{package}:{name}" if package else (entry.get("qualifiedName") or manifest_key)
        if key in self._by_key:
            return
        namesakes = self._namesakes[name.lower()]
        for namesake in namesakes:
            if _is_same_class(namesake.entry, entry):
                self._by_key[key] = namesake
                return
        registered = RegisteredObject(key, name, package, entry, manifest)
        self.objects[key] = registered
        self._by_key[key] = registered
        namesakes.append(registered)

    def _link_ancestors(self) -> None:
        """Set each class's `ancestors` and `sti_root`. A cycle ends the chain quietly."""
        parents = {found: self._find_parent(found) for found in self.objects.values()}
        for found, parent in parents.items():
            ancestors: list[RegisteredObject] = []
            while parent and parent is not found and parent not in ancestors:
                ancestors.insert(0, parent)
                if len(ancestors) == MAX_ANCESTORS:
                    break
                parent = parents[parent]
            found.ancestors = tuple(ancestors)
            found.sti_root = _oldest_single_table_class(found)

    def _find_parent(self, child: RegisteredObject) -> RegisteredObject | None:
        """Return the registered class that `child` extends, and record it if that is ambiguous."""
        reference = parent_reference(child.entry)
        name = naming.simple_name(reference)
        if not reference or name in _ROOT_BASES:
            return None
        if ":" in reference:
            return self._by_key.get(reference)
        others = [found for found in self._namesakes.get(name.lower(), ()) if found is not child]
        candidates = _best_matches(others, name, child.package)
        if not candidates:
            return None
        if len(candidates) == 1:
            return candidates[0]
        # A single-table child's own block says which of the namesakes it was built on.
        table = declared_table(child.entry)
        sharing = [found for found in candidates if declared_table(found.entry) == table]
        if len(sharing) == 1:
            return sharing[0]
        self.ambiguous_parents[child] = candidates
        return None

    def _assign_tables(self, table_names: Mapping[str, str]) -> None:
        """Set each class's `table_name`, `owns_table` and `is_table_renamed`."""
        collections = []
        for found in self.objects.values():
            if _is_collection(found):
                collections.append(found)
            elif not _is_abstract(found):
                root = found.table_root
                declared = declared_table(root.entry)
                found.table_name = table_names.get(root.key, declared)
                found.is_table_renamed = found.table_name != declared
            found.owns_table = found.table_name is not None
        for collection in collections:
            item = self._item_class(collection)
            collection.table_name = item.table_name if item else None

    def _item_class(self, collection: RegisteredObject) -> RegisteredObject | None:
        """Return the class whose objects a collection holds, as it or its nearest ancestor says."""
        for link in reversed(collection.chain):
            reference = link.entry.get("collectionOf") or link.entry.get("extendsTypeArg")
            if isinstance(reference, str):
                candidates = self.resolve(reference, link.package)
                if len(candidates) == 1:
                    return candidates[0]
        return None

    def _replace_extended_namesakes(self) -> None:
        """Apply s-m-r-t's rule that a class which extends its namesake takes its place."""
        for child in list(self.objects.values()):
            for parent in child.ancestors:
                is_namesake = parent.name.lower() == child.name.lower()
                if is_namesake and child.key in self.objects and parent.key in self.objects:
                    del self.objects[parent.key]
                    self._namesakes[parent.name.lower()].remove(parent)
                    self._by_key[parent.key] = child


def _best_matches(
    namesakes: list[RegisteredObject], name: str, package: str | None
) -> list[RegisteredObject]:
    """Narrow namesakes to those of `package`, and then to those of this very name, if any are."""
    if len(namesakes) <= 1:
        return namesakes
    nearest = [found for found in namesakes if found.package == package] or namesakes
    return [found for found in nearest if found.name == name] or nearest


def _is_same_class(first: Json, second: Json) -> bool:
    """Say whether the entries of two namesakes are copies of one class."""
    # The path alone is not enough: many packages have a relative `src/Item.ts`.
    return (
        bool(first.get("filePath"))
        and first["filePath"] == second.get("filePath")
        and first["fields"].keys() == second["fields"].keys()
        and declared_table(first) == declared_table(second)
    )


def _oldest_single_table_class(found: RegisteredObject) -> RegisteredObject | None:
    for link in found.chain:
        if link.config.get("tableStrategy") == "sti":
            return link
    return None


def _is_collection(found: RegisteredObject) -> bool:
    for link in found.chain:
        parent = naming.simple_name(parent_reference(link.entry))
        if parent in COLLECTION_BASES or link.entry.get("collectionOf"):
            return True
    if found.fields:
        return False
    # The collection that it extends may be in a package that is not installed.
    missing_parent = unregistered_parent(found)
    return missing_parent is not None and missing_parent.endswith("Collection")


def _is_abstract(found: RegisteredObject) -> bool:
    """Say whether a class has no table because it is only there to be extended."""
    if found.name in FRAMEWORK_BASES and FRAMEWORK_BASES[found.name] == found.package:
        return True
    return found.config.get("abstract") is True and found.sti_root is None
