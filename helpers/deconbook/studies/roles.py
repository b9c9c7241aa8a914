"""Cohorts and studies: data named by its role, and read on first use."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import NotApplicableError, unknown
from deconbook.core.reference import Reference
from deconbook.studies.downloads import fetch_file, is_cached
from deconbook.studies.labels import BROADER, common_labels

COHORT_KINDS = ("purified", "regions", "case_control", "tissue", "before_qc", "protocols")
REFERENCE_KINDS = ("atlas", "many_donors", "subtypes", "partial", "regional")
REFERENCE_FACTS = ("kind", "source", "species", "material", "platform", "region", "description")


@dataclass(frozen=True, eq=False)
class Lazy[Value]:
    """Something that is read once, when first needed, from files: paths, or names in the download registry."""

    read: Callable[[], Value]
    files: tuple[str | Path, ...] = ()

    @cached_property
    def value(self) -> Value:
        """What was read."""
        return self.read()

    def then(self, change: Callable[[Value], Any]) -> Lazy[Any]:
        """Derive something else from the same files."""
        return Lazy(lambda: change(self.value), self.files)


@dataclass(frozen=True, eq=False)
class ReferenceEntry:
    """A reference not yet read, and what is known of it. An empty fact is unknown."""

    data: Lazy[Reference]
    kind: str = "atlas"
    source: str = ""
    species: str = ""
    material: str = ""
    platform: str = ""
    region: str = ""
    description: str = ""


class References(Mapping[str, Reference]):
    """References by name, each read on first use."""

    def __init__(self, entries: Mapping[str, ReferenceEntry]) -> None:
        self.entries = entries

    def __getitem__(self, name: str) -> Reference:
        if name not in self.entries:
            raise unknown("reference", name, self.entries)
        return self.entries[name].data.value

    def get(self, name: str, default: Any = None) -> Any:
        """Give a reference, or the default if there is none of this name."""
        return self[name] if name in self.entries else default

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


class Role[Value]:
    """An attribute that reads the role of its own name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, cohort: Cohort, owner: type) -> Value:
        if self.name not in cohort.roles:
            raise NotApplicableError(f"'{cohort.name}' has no {self.name}.")
        return cohort.roles[self.name].value


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Bulk samples and what is known about them. ``book/studies.md`` describes each role."""

    name: str
    roles: Mapping[str, Lazy[Any]]
    description: str = ""
    kind: str = ""
    source: str = ""

    bulk = Role[Bulk]()
    samples = Role[pd.DataFrame]()
    reference = Role[Reference]()
    truth = Role[pd.DataFrame]()
    cell_truth = Role[pd.DataFrame]()
    pseudobulk = Role[Bulk]()
    stains = Role[pd.DataFrame]()
    changed_genes = Role[pd.DataFrame]()
    estimates = Role[dict[str, pd.DataFrame]]()

    def missing(self, *roles: str) -> list[str]:
        """List those of these roles that are absent.

        ``samples.donor`` asks for a column, and for a study ``cohorts.regions`` or ``references.atlas`` for a kind.
        """
        return [role for role in roles if not self._holds(*role.partition(".")[::2])]

    def has(self, *roles: str) -> bool:
        """Say whether all these roles are present."""
        return not self.missing(*roles)

    def _holds(self, role: str, column: str) -> bool:
        known = [name for kind in (Cohort, Study) for name, value in vars(kind).items() if isinstance(value, Role)]
        if role not in known:
            raise unknown("role", role, known)
        return role in self.roles and (not column or column in self.roles[role].value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name}: {', '.join(self.roles)})"


@dataclass(frozen=True, eq=False, repr=False)
class Study(Cohort):
    """A main cohort, with other references, further cohorts and measurements. `load_study` makes one."""

    simulated: bool = False
    reference_entries: Mapping[str, ReferenceEntry] = field(default_factory=dict)
    cohorts: Mapping[str, Cohort] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=BROADER.copy)
    further_files: tuple[str, ...] = ()

    measured = Role[pd.DataFrame]()
    nuclei_proportions = Role[pd.DataFrame]()
    cell_sizes = Role[pd.DataFrame]()
    gene_sets = Role[dict[str, list[str]]]()
    markers = Role[pd.DataFrame]()
    genes = Role[pd.DataFrame]()

    @property
    def references(self) -> Mapping[str, Reference]:
        """All references by name, the main one first."""
        return References(self.reference_entries)

    @property
    def reference_facts(self) -> pd.DataFrame:
        """What each reference is, without reading any."""
        rows = [[getattr(entry, fact) for fact in REFERENCE_FACTS] for entry in self.reference_entries.values()]
        return pd.DataFrame(rows, pd.Index(self.reference_entries, name="reference"), REFERENCE_FACTS)

    def references_of(self, *kinds: str) -> list[str]:
        """Name the references of these kinds."""
        _check_kinds(kinds, REFERENCE_KINDS)
        return [name for name, entry in self.reference_entries.items() if entry.kind in kinds]

    def cohorts_of(self, *kinds: str) -> dict[str, Cohort]:
        """Give the further cohorts of these kinds."""
        _check_kinds(kinds, COHORT_KINDS)
        return {name: cohort for name, cohort in self.cohorts.items() if cohort.kind in kinds}

    def same_source(self, first: str, second: str) -> bool:
        """Say whether two references or cohorts draw on one experiment, which flatters a score of one on the other."""
        return bool(self._sources(first) & self._sources(second))

    def common_labels(self, *sides: Iterable[str]) -> dict[str, str]:
        """Map every label of these sets of cell types to the finest label that all the sets can express."""
        return common_labels(sides, self.labels)

    @property
    def files(self) -> list[str | Path]:
        """Every file that its chapters read: a path, or a name in the download registry."""
        parts = [part for cohort in (self, *self.cohorts.values()) for part in cohort.roles.values()]
        parts += [entry.data for entry in self.reference_entries.values()]
        return list(dict.fromkeys([*(file for part in parts for file in part.files), *self.further_files]))

    def at_hand(self) -> bool:
        """Say whether all its files are on this machine. Nothing is downloaded."""
        return all(file.exists() if isinstance(file, Path) else is_cached(file) for file in self.files)

    def fetch(self) -> list[Path]:
        """Download and verify whatever is not at hand, and give the paths of all its files."""
        return [file if isinstance(file, Path) else fetch_file(file) for file in self.files]

    def _sources(self, name: str) -> set[str]:
        named: list[ReferenceEntry | Cohort | None] = [self.reference_entries.get(name), self.cohorts.get(name)]
        found = [part for part in [*named, self if name == self.name else None] if part is not None]
        if not found:
            raise unknown("reference or cohort", name, [*self.reference_entries, *self.cohorts])
        return {source for part in found for source in (part.source or name).split(" + ")}

    def _holds(self, role: str, column: str) -> bool:
        if role == "cohorts":
            return bool(self.cohorts_of(column) if column else self.cohorts)
        if role == "references":
            return bool(self.references_of(column) if column else self.reference_entries)
        return super()._holds(role, column)


def _check_kinds(kinds: Iterable[str], known: tuple[str, ...]) -> None:
    for kind in kinds:
        if kind not in known:
            raise unknown("kind", kind, known)
