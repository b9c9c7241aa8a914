"""A study from a TOML file. The keys are checked at once, and the data is read when it is used."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from deconbook.core.errors import InputError
from deconbook.io.side_tables import read_markers
from deconbook.studies import table_roles
from deconbook.studies.builtin import read_reference
from deconbook.studies.derived import annotated_genes, nuclei_proportions, summed_by_block
from deconbook.studies.expression_roles import bulk_table, located, shaped_reference
from deconbook.studies.gene_sets import read_gene_sets
from deconbook.studies.labels import BROADER, lineage
from deconbook.studies.public.files import LENGTHS, registered
from deconbook.studies.public.references import reference_entries
from deconbook.studies.roles import REFERENCE_FACTS, Cohort, Lazy, ReferenceEntry, Study
from deconbook.studies.schema import PER_SAMPLE, CohortKeys, ReferenceKeys, RoleKeys, StudyKeys, place, read_keys

Headings = tuple[str, ...]

_READERS: dict[str, Callable[[Any, Path], Any]] = {
    "bulk": bulk_table,
    "pseudobulk": bulk_table,
    "samples": table_roles.indexed_table,
    "truth": table_roles.proportions,
    "cell_truth": table_roles.proportions,
    "nuclei_proportions": table_roles.proportions,
    "stains": table_roles.numeric_table,
    "changed_genes": table_roles.changed_genes,
    "measured": table_roles.measured,
    "cell_sizes": table_roles.cell_sizes,
    "gene_sets": lambda _, path: read_gene_sets(path),
    "markers": lambda _, path: read_markers(path),
}


def read_study_file(path: Path, load: Callable[[str], Study]) -> Study:
    """Read a study file. ``load`` opens another study that it names."""
    return _StudyFile(path, read_keys(path), load).study()


@dataclass(frozen=True)
class _StudyFile:
    path: Path
    top: StudyKeys
    load: Callable[[str], Study]

    def study(self) -> Study:
        top = self.top
        name = top.name or self.path.stem
        base = self.load(top.extends) if top.extends else Study(name, {})
        main = self.cohort(name, top, ())
        roles = {role: data for role, data in base.roles.items() if not top.bulk or role not in PER_SAMPLE}
        roles |= main.roles
        if top.bulk:
            roles["genes"] = roles["bulk"].then(annotated_genes)
        references = dict(base.reference_entries)
        if top.reference:
            first_name, first = self.reference(top.reference, ("reference",))
            references.pop(first_name, None)
            references = {first_name: replace(first, data=roles["reference"]), **references}
            if top.reference.block and not top.nuclei_proportions:
                roles["nuclei_proportions"] = roles["reference"].then(nuclei_proportions)
        for key, keys in top.references.items():
            if keys.name:
                raise InputError(
                    f"{place(self.path, ['references', key])} is named by its heading, and takes no 'name'."
                )
            references[key] = self.reference(keys, ("references", key))[1]
        if references:
            roles["reference"] = next(iter(references.values())).data
        cohorts = {**base.cohorts, **({name: main} if main.kind else {})}
        cohorts |= {key: self.cohort(key, keys, ("cohorts", key)) for key, keys in top.cohorts.items()}
        labels = {**BROADER, **base.labels, **top.labels}
        for label in labels:
            lineage(label, labels)
        if not roles and not cohorts:
            raise InputError(f'{self.path.name} names no data. Start with: bulk = "counts.tsv"')
        return Study(
            name,
            roles,
            main.description or base.description,
            main.kind,
            main.source or base.source,
            simulated=base.simulated if top.simulated is None else top.simulated,
            reference_entries=references,
            cohorts=cohorts,
            labels=labels,
            further_files=base.further_files,
        )

    def cohort(self, name: str, keys: CohortKeys, headings: Headings) -> Cohort:
        roles = {role: self.role(given, (*headings, role)) for role, given in keys if role in _READERS and given}
        if keys.bulk and keys.samples:
            lazy = partial(self.lazy, (*headings, "samples"))
            chosen = lazy(partial(table_roles.sample_table, keys.samples), roles["samples"])
            if keys.samples.keep or keys.samples.drop:
                if not keys.bulk.study:
                    read = partial(bulk_table, keys.bulk)
                    roles["bulk"] = self.lazy((*headings, "bulk"), read, located(keys.bulk), chosen)
                roles["bulk"] = lazy(table_roles.without_dropped, roles["bulk"], roles["samples"], chosen)
            roles["samples"] = lazy(partial(table_roles.described, keys.kind), chosen, roles["bulk"])
        for role in roles.keys() & {*PER_SAMPLE} - {"samples"}:
            roles[role] = self.lazy((*headings, role), table_roles.in_bulk_order, roles[role], roles["bulk"])
        if keys.reference:
            roles["reference"] = self.reference(keys.reference, (*headings, "reference"))[1].data
            if keys.reference.block:
                roles.setdefault("pseudobulk", roles["reference"].then(summed_by_block))
        return Cohort(name, roles, keys.description, keys.kind, keys.source)

    def role(self, keys: RoleKeys, headings: Headings) -> Lazy[Any]:
        role = headings[-1]
        if keys.study:
            return self.borrowed(keys.study, role, headings).roles[role]
        return self.lazy(headings, partial(_READERS[role], keys), located(keys))

    def reference(self, keys: ReferenceKeys, headings: Headings) -> tuple[str, ReferenceEntry]:
        if keys.study:
            name, entry = next(iter(self.borrowed(keys.study, "reference", headings).reference_entries.items()))
        elif name := keys.built_in:
            entry = reference_entries()[name]
            entry = replace(entry, data=Lazy(partial(read_reference, name), (*entry.data.files, registered(LENGTHS))))
        else:
            name = "reference"
            files = map(located, [keys, keys.labels, keys.genes])
            entry = ReferenceEntry(self.lazy(headings, partial(shaped_reference, keys), *files))
        facts = keys.model_dump(include={*REFERENCE_FACTS}, exclude_unset=True)
        return keys.name or name, replace(entry, **facts)

    def borrowed(self, name: str, role: str, headings: Headings) -> Study:
        """Open the other study that a role is taken from."""
        other = self.load(name)
        if role not in other.roles:
            raise InputError(f"In {place(self.path, headings)}, the study '{other.name}' has no {role}.")
        if other.simulated and not self.top.simulated:
            raise InputError(
                f"{place(self.path, headings)} takes simulated data, so the file must say: simulated = true"
            )
        return other

    def lazy(self, headings: Headings, combine: Callable[..., Any], *parts: Lazy[Any]) -> Lazy[Any]:
        """Put off a step, whose errors will name its place in the file."""

        def read() -> Any:
            values = [part.value for part in parts]
            try:
                return combine(*values)
            except InputError as error:
                raise InputError(f"In {place(self.path, headings)}: {error}") from error

        return Lazy(read, tuple(file for part in parts for file in part.files))
