"""Registering classes: who is who, who extends whom, and which table each one is stored in."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from smrt_diag.smrt.manifests import naming
from smrt_diag.smrt.manifests.manifests import COLLECTION_BASES, declared_table
from smrt_diag.smrt.manifests.records import Json, Manifest, RegisteredObject

MAX_ANCESTORS = 100

ROOT_BASES = ("SmrtObject", "SmrtClass", "SmrtCollection")
_CORE_BASES = (
    *ROOT_BASES,
    *("SmrtJunction", "SmrtJunctionBase", "SmrtHierarchical", "SmrtPolymorphicAssociation"),
)
FRAMEWORK_BASES = {
    **dict.fromkeys(_CORE_BASES, "@happyvertical/smrt-core"),
    **dict.fromkeys(("SmrtReport", "SmrtReportCollection"), "@happyvertical/smrt-reports"),
}


def parent_reference(entry: Json) -> str:
    return str(entry.get("extendsQualified") or entry.get("extends") or "")


def unregistered_parent(found: RegisteredObject) -> str | None:
    """Return the name at which a class's chain breaks off before it reaches the framework."""
    name = naming.simple_name(parent_reference(found.chain[0].entry))
    return name if name and name not in FRAMEWORK_BASES else None


class ClassIndex:
    """The classes of some manifests. Where one arrives twice, the first copy stays."""

    def __init__(
        self, manifests: Iterable[Manifest], table_names: Mapping[str, str] | None = None
    ) -> None:
        self.objects: dict[str, RegisteredObject] = {}
        self.ambiguous_parents: dict[RegisteredObject, list[RegisteredObject]] = {}
        self._by_name: defaultdict[str, list[RegisteredObject]] = defaultdict(list)
        self._by_key: dict[str, RegisteredObject] = {}  # also the keys that were merged away
        for manifest in manifests:
            for key, entry in manifest.entries.items():
                self._register(key, entry, manifest)
        self._link_ancestors()
        self._assign_tables(table_names or {})
        self._replace_extended_namesakes()

    def resolve(self, reference: str, package: str | None) -> list[RegisteredObject]:
        """Return the classes that a name may mean when `package` uses it."""
        if ":" in reference:
            return [self._by_key[reference]] if reference in self._by_key else []
        return _nearest(self._by_name.get(reference.lower(), []), reference, package)

    @cached_property
    def by_table(self) -> dict[str | None, list[RegisteredObject]]:
        """The classes that claim each table, with a single-table family's root for all of it."""
        owners = defaultdict(list)
        for found in self.objects.values():
            if found.owns_table and found.sti_root in (None, found):
                owners[found.table_name].append(found)
        return dict(owners)

    def _register(self, manifest_key: str, entry: Json, manifest: Manifest) -> None:
        name = entry["className"]
        package = entry.get("packageName") or manifest.package_name
        key = f"{package}:{name}" if package else entry.get("qualifiedName") or manifest_key
        if key in self._by_key:
            return
        namesakes = self._by_name[name.lower()]
        found = next((other for other in namesakes if _same_class(other.entry, entry)), None)
        if found is None:
            found = self.objects[key] = RegisteredObject(key, name, package, entry, manifest)
            namesakes.append(found)
        self._by_key[key] = found

    def _parent(self, child: RegisteredObject) -> RegisteredObject | None:
        reference = parent_reference(child.entry)
        name = naming.simple_name(reference)
        if not reference or name in ROOT_BASES:
            return None
        if ":" in reference:
            return self._by_key.get(reference)
        others = [found for found in self._by_name.get(name.lower(), ()) if found is not child]
        candidates = _nearest(others, name, child.package)
        if len(candidates) > 1:
            # A single-table child's own block says which of the namesakes it was built on.
            table = declared_table(child.entry)
            sharing = [found for found in candidates if declared_table(found.entry) == table]
            if len(sharing) != 1:
                self.ambiguous_parents[child] = candidates
                return None
            candidates = sharing
        return candidates[0] if candidates else None

    def _link_ancestors(self) -> None:
        parents = {found: self._parent(found) for found in self.objects.values()}
        for found, parent in parents.items():
            chain = [found]
            while parent and parent not in chain and len(chain) <= MAX_ANCESTORS:
                chain.append(parent)
                parent = parents[parent]
            found.ancestors = tuple(chain[:0:-1])
            found.sti_root = next((link for link in reversed(chain) if _declares_sti(link)), None)

    def _replace_extended_namesakes(self) -> None:
        for child in list(self.objects.values()):
            for parent in child.ancestors:
                is_namesake = parent.name.lower() == child.name.lower()
                if is_namesake and child.key in self.objects and parent.key in self.objects:
                    del self.objects[parent.key]
                    self._by_name[parent.name.lower()].remove(parent)
                    self._by_key[parent.key] = child

    def _assign_tables(self, table_names: Mapping[str, str]) -> None:
        collections = []
        for found in self.objects.values():
            if _is_collection(found):
                collections.append(found)
            elif not _is_abstract(found):
                root = found.sti_root or found
                declared = declared_table(root.entry)
                found.table_name = table_names.get(root.key, declared)
                found.is_rebound = found.table_name != declared
            found.owns_table = found.table_name is not None
        for collection in collections:
            item = self.item_of(collection)
            collection.table_name = item.table_name if item else None

    def item_of(self, collection: RegisteredObject) -> RegisteredObject | None:
        for link in reversed(collection.chain):
            reference = link.entry.get("collectionOf") or link.entry.get("extendsTypeArg")
            items = self.resolve(reference, link.package) if isinstance(reference, str) else []
            if len(items) == 1:
                return items[0]
        return None


def _nearest(
    namesakes: list[RegisteredObject], name: str, package: str | None
) -> list[RegisteredObject]:
    if len(namesakes) > 1:
        namesakes = [found for found in namesakes if found.package == package] or namesakes
        namesakes = [found for found in namesakes if found.name == name] or namesakes
    return namesakes


def _same_class(first: Json, second: Json) -> bool:
    # The path alone is not enough: many packages have a relative `src/Item.ts`.
    return (
        bool(first.get("filePath"))
        and first["filePath"] == second.get("filePath")
        and first["fields"].keys() == second["fields"].keys()
        and declared_table(first) == declared_table(second)
    )


def _declares_sti(found: RegisteredObject) -> bool:
    return found.config.get("tableStrategy") == "sti"


def _is_collection(found: RegisteredObject) -> bool:
    for link in found.chain:
        parent = naming.simple_name(parent_reference(link.entry))
        if parent in COLLECTION_BASES or link.entry.get("collectionOf"):
            return True
    # The collection that it extends may be in a package that is not installed.
    return not found.fields and (unregistered_parent(found) or "").endswith("Collection")


def _is_abstract(found: RegisteredObject) -> bool:
    if found.name in FRAMEWORK_BASES and FRAMEWORK_BASES[found.name] == found.package:
        return True
    return found.config.get("abstract") is True and found.sti_root is None
