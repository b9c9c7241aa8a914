"""A study from a TOML file. The keys are checked at once, and the data is read when it is used."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, listing, unknown
from deconbook.io.limits import reading
from deconbook.io.side_tables import read_markers
from deconbook.studies import table_roles
from deconbook.studies.builtin import BUILT_IN, read_reference
from deconbook.studies.derived import annotated_genes, nuclei_proportions, summed_by_block
from deconbook.studies.entries import FILE_KEYS, ROLE, Entry, Keys
from deconbook.studies.expression_roles import BULK_KEYS, REFERENCE_KEYS, bulk_table, lazy_reference
from deconbook.studies.gene_sets import read_gene_sets
from deconbook.studies.labels import BROADER, lineage
from deconbook.studies.public.files import LENGTHS, registered
from deconbook.studies.public.references import reference_entries
from deconbook.studies.roles import COHORT_KINDS, REFERENCE_FACTS, REFERENCE_KINDS, Cohort, Lazy, ReferenceEntry, Study
from deconbook.studies.table_roles import SAMPLE_KEYS, TABLE_KEYS

Roles = dict[str, Lazy[Any]]
Reader = tuple[Callable[[Path, Entry], Any], Keys]

_COHORT_READERS: dict[str, Reader] = {
    "truth": (table_roles.proportions, TABLE_KEYS),
    "cell_truth": (table_roles.proportions, TABLE_KEYS),
    "stains": (table_roles.numeric_table, TABLE_KEYS),
    "pseudobulk": (bulk_table, BULK_KEYS),
    "changed_genes": (table_roles.changed_genes, TABLE_KEYS),
}
_STUDY_READERS: dict[str, Reader] = {
    "measured": (table_roles.measured, {key: kind for key, kind in TABLE_KEYS.items() if key != "object"}),
    "nuclei_proportions": (table_roles.proportions, TABLE_KEYS),
    "cell_sizes": (table_roles.cell_sizes, TABLE_KEYS),
    "gene_sets": (lambda path, _: read_gene_sets(path), {}),
    "markers": (lambda path, _: read_markers(path), {}),
}
_COHORT_KEYS: Keys = {
    **dict.fromkeys(["description", "kind", "source"], str),
    **dict.fromkeys(["bulk", "samples", "reference", *_COHORT_READERS], ROLE),
}
_STUDY_KEYS: Keys = {
    **_COHORT_KEYS,
    **dict.fromkeys(_STUDY_READERS, ROLE),
    **{"name": str, "extends": str, "simulated": bool, "labels": dict, "references": dict, "cohorts": dict},
}
_FACT_KEYS = dict.fromkeys(["name", *REFERENCE_FACTS], str)
_PER_SAMPLE = {"samples", "truth", "cell_truth", "stains"}
_KIND_COLUMNS = {"purified": "cell_type", "regions": "region", "case_control": "diagnosis"}


def read_study_file(path: Path, load: Callable[[str], Study]) -> Study:
    """Read a study file. ``load`` opens another study that it names."""
    with reading(path, "a study file", tomllib.TOMLDecodeError, UnicodeDecodeError):
        entry = Entry(tomllib.loads(path.read_text(encoding="utf-8-sig")), path).checked(_STUDY_KEYS)
    return _StudyFile(entry, load).study()


@dataclass(frozen=True)
class _StudyFile:
    top: Entry
    load: Callable[[str], Study]

    def study(self) -> Study:
        top = self.top
        name = top.get("name", top.path.stem)
        base = self.load(top.get("extends")) if "extends" in top else Study(name, {})
        main = self.cohort(name, top)
        inherited = {role: data for role, data in base.roles.items() if "bulk" not in top or role not in _PER_SAMPLE}
        roles = inherited | dict(main.roles) | self.read_roles(top, _STUDY_READERS)
        if "bulk" in top:
            roles["genes"] = roles["bulk"].then(annotated_genes)
        references = dict(base.reference_entries)
        if "reference" in top:
            first_name, first = self.reference(top.child("reference"))
            first = replace(first, data=roles["reference"])
            references = {first_name: first} | {key: value for key, value in references.items() if key != first_name}
            if "block" in top.child("reference") and "nuclei_proportions" not in top:
                roles["nuclei_proportions"] = first.data.then(nuclei_proportions)
        for key in top.get("references", {}):
            entry = top.child("references").child(key)
            if "name" in entry:
                raise InputError(f"{entry} is named by its heading, and takes no 'name'.")
            references[key] = self.reference(entry)[1]
        if references:
            roles["reference"] = next(iter(references.values())).data
        cohorts = {**base.cohorts, **({name: main} if main.kind else {})}
        for key in top.get("cohorts", {}):
            entry = top.child("cohorts").child(key).checked(_COHORT_KEYS)
            if "kind" not in entry:
                raise InputError(f"{entry} needs a 'kind': {listing(COHORT_KINDS)}.")
            cohorts[key] = self.cohort(key, entry)
        labels = {**BROADER, **base.labels, **top.texts("labels")}
        for label in labels:
            lineage(label, labels)
        if not roles and not cohorts:
            raise InputError(f'{top} names no data. Start with: bulk = "counts.tsv"')
        return Study(
            name,
            roles,
            main.description or base.description,
            main.kind,
            main.source or base.source,
            simulated=top.get("simulated", base.simulated),
            reference_entries=references,
            cohorts=cohorts,
            labels=labels,
            further_files=base.further_files,
        )

    def cohort(self, name: str, entry: Entry) -> Cohort:
        kind = entry.choice("kind", COHORT_KINDS, "")
        needed = ["bulk"] * bool(kind or any(role in entry for role in _PER_SAMPLE))
        needed += ["samples"] * (kind in _KIND_COLUMNS or kind == "before_qc") + ["reference"] * (kind == "tissue")
        if absent := [role for role in needed if role not in entry]:
            raise InputError(f"{entry} also needs {listing(absent)}.")
        roles = self.read_roles(entry, _COHORT_READERS)
        if "bulk" in entry:
            roles |= self.bulk_and_samples(entry, kind)
            for role in roles.keys() & _PER_SAMPLE - {"samples"}:
                roles[role] = _joined(partial(_in_bulk_order, entry.child(role)), roles[role], roles["bulk"])
        if "reference" in entry:
            roles["reference"] = self.reference(entry.child("reference"))[1].data
            if "block" in entry.child("reference"):
                roles.setdefault("pseudobulk", roles["reference"].then(summed_by_block))
        return Cohort(name, roles, entry.get("description", ""), kind, entry.get("source", ""))

    def read_roles(self, entry: Entry, readers: dict[str, Reader]) -> Roles:
        return {role: self.role(entry.child(role), *reader) for role, reader in readers.items() if role in entry}

    def role(self, entry: Entry, read: Callable[[Path, Entry], Any], keys: Keys) -> Lazy[Any]:
        if "study" in entry:
            return self.borrowed(entry.checked({"study": str})).roles[entry.place[-1]]
        return entry.checked({**FILE_KEYS, "study": str, **keys}).file().then(lambda path: read(path, entry))

    def borrowed(self, entry: Entry, role: str = "") -> Study:
        """Open the other study that a role is taken from."""
        other = self.load(entry.get("study"))
        if (role or entry.place[-1]) not in other.roles:
            raise InputError(f"In {entry}, the study '{other.name}' has no {role or entry.place[-1]}.")
        if other.simulated and not self.top.get("simulated"):
            raise InputError(f"{entry} takes simulated data, so the file must say: simulated = true")
        return other

    def bulk_and_samples(self, entry: Entry, kind: str) -> Roles:
        source, table = entry.child("bulk"), entry.child("samples")
        bulk = self.role(source, bulk_table, BULK_KEYS)
        if "samples" not in entry:
            return {"bulk": bulk}
        listed = self.role(table, table_roles.indexed_table, SAMPLE_KEYS)
        chosen = listed.then(lambda whole: table_roles.sample_table(whole, table))
        if "keep" in table or "drop" in table:
            if "study" not in source:
                bulk = _joined(lambda path, rows: bulk_table(path, source, rows.index), source.file(), chosen)
            bulk = _joined(partial(_without_dropped, table), bulk, listed, chosen)
        return {"bulk": bulk, "samples": _joined(partial(_described, table, kind), chosen, bulk)}

    def reference(self, entry: Entry) -> tuple[str, ReferenceEntry]:
        if "study" in entry:
            other = self.borrowed(entry.checked({"study": str, **_FACT_KEYS}), "reference")
            name, known = next(iter(other.reference_entries.items()))
        elif "built_in" in entry:
            name = entry.checked({"built_in": str, **_FACT_KEYS}).get("built_in")
            if name not in BUILT_IN:
                raise InputError(f"In {entry}: {unknown('built-in reference', name, BUILT_IN)}")
            known = reference_entries()[name]
            known = replace(known, data=Lazy(partial(read_reference, name), (*known.data.files, registered(LENGTHS))))
        else:
            entry.checked({**FILE_KEYS, "study": str, "built_in": str, **REFERENCE_KEYS, **_FACT_KEYS})
            name, known = "reference", ReferenceEntry(lazy_reference(entry))
        entry.choice("kind", REFERENCE_KINDS, "")
        facts = {fact: entry.get(fact) for fact in REFERENCE_FACTS if fact in entry}
        return entry.get("name", name), replace(known, **facts)


def _joined(combine: Callable[..., Any], *parts: Lazy[Any]) -> Lazy[Any]:
    return Lazy(lambda: combine(*(part.value for part in parts)), tuple(file for part in parts for file in part.files))


def _check_listed(entry: Entry, table: pd.DataFrame, bulk: Bulk) -> None:
    if len(absent := bulk.samples.difference(table.index)):
        raise InputError(
            f"{entry} has no row for {listing(absent)} of {bulk.name}. Its rows are {listing(table.index)}."
        )


def _without_dropped(entry: Entry, bulk: Bulk, listed: pd.DataFrame, chosen: pd.DataFrame) -> Bulk:
    _check_listed(entry, listed, bulk)
    if (kept := bulk.samples[bulk.samples.isin(chosen.index)]).empty:
        raise InputError(f"In {entry}, 'keep' and 'drop' leave no sample of {bulk.name}.")
    return bulk.on_samples(kept)


def _described(entry: Entry, kind: str, table: pd.DataFrame, bulk: Bulk) -> pd.DataFrame:
    """Put a sample table in the bulk's order, and check that it has what its kind of cohort needs."""
    _check_listed(entry, table, bulk)
    table = table.loc[bulk.samples].rename_axis("sample")
    if column := _KIND_COLUMNS.get(kind):
        if column not in table:
            raise InputError(f"{entry} needs the column '{column}'. It has {listing(table.columns, 12)}; see 'rename'.")
        if len(blank := table.index[table[column].isna()]):
            raise InputError(f"In {entry}, {listing(blank)} has no {column}.")
        groups = table[column].unique()
        if kind == "case_control" and (len(groups) != 2 or "Control" not in groups):
            raise InputError(f"In {entry}, the diagnoses are {listing(groups)}. Give two, one 'Control'; see 'values'.")
    return table


def _in_bulk_order(entry: Entry, table: pd.DataFrame, bulk: Bulk) -> pd.DataFrame:
    shared = bulk.samples[bulk.samples.isin(table.index)]
    if shared.empty:
        raise InputError(f"{entry} has rows {listing(table.index, 3)}, and the samples are {listing(bulk.samples, 3)}.")
    return table.loc[shared].rename_axis("sample")
