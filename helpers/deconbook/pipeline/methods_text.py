"""A methods paragraph for a paper, with its references."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from deconbook.core.errors import printable
from deconbook.core.works import works
from deconbook.methods.registry import get_method
from deconbook.pipeline.results import Comparison, Results, unit
from deconbook.studies.builtin import FACTS
from deconbook.studies.imaging import ROUGH_SIZES

_GENE_SETS = {
    r"mean-ratio-top(\d+)": r"the top \1 markers of each cell type by Mean Ratio",
    r"1vall-top(\d+)": r"the top \1 markers of each cell type by a test against all other cells",
    r"mean-ratio-over2": "the markers with a Mean Ratio above 2",
    r"mean-ratio-mad3": "the markers whose Mean Ratio lies three median absolute deviations above the median",
    r"hvg(\d+)": r"the most variable \1% of the genes",
    r"full": "all genes that the bulk and the reference share",
}


class Citations:
    """Cite works by their keys, and remember which were cited."""

    def __init__(self) -> None:
        self._keys: set[str] = set()

    def cite(self, *keys: str) -> str:
        """Give the brackets that follow a name. An outside method's citation, which is no key, stands as it is."""
        self._keys.update(key for key in keys if key in works())
        texts = [f"{work.authors} {work.year}" if (work := works().get(key)) else key for key in keys if key]
        return f" ({'; '.join(texts)})" if texts else ""

    def references(self) -> list[str]:
        """List the works that were cited."""
        cited = (works()[key] for key in self._keys)
        return sorted(f"{work.authors} ({work.year}). {work.title}. {work.venue}. {work.address}" for work in cited)


def methods_text(results: Results, record: dict[str, Any]) -> tuple[str, list[str]]:
    """Give the paragraph and its list of references, as plain text. ``record`` is the content of ``run.json``."""
    citations = Citations()
    sentences = [*_deconvolution(results, record, citations)]
    if results.comparison:
        sentences += _tests(results.comparison, citations)
    if results.calibrated:
        measured = len(results.calibrated.details["measured"])
        sentences.append(
            f"Separately, the estimates were calibrated to {measured} samples of measured composition. "
            "The calibration's error was found by leaving measured samples out in turn."
        )
    return printable(" ".join(sentences)), citations.references()


def as_markdown(paragraph: str, references: list[str]) -> str:
    """Give the file ``methods.md``, in which no name can become a link, an image or HTML."""
    paragraph = re.sub(r"([\\`*\[\]<>&$~]|\b_|_\b)", r"\\\1", paragraph)
    return "\n".join(["# Methods", "", paragraph, "", "## References", "", *(f"- {line}" for line in references), ""])


def gene_set_in_words(name: str) -> str:
    """Describe a gene set, or a marker file."""
    for pattern, words in _GENE_SETS.items():
        if found := re.fullmatch(pattern, name):
            return found.expand(words)
    return f"the markers of {Path(name).name}"


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _method(name: str, record: dict[str, Any], citations: Citations) -> str:
    method = get_method(name)
    changed = {key: value for key, value in record["methods"][name]["options"].items() if value != method.options[key]}
    options = f" with {_joined([f'{key}={value}' for key, value in changed.items()])}" if changed else ""
    return f"{method.title}{citations.cite(method.citation)}{options}"


def _reference(source: str, citations: Citations) -> str:
    if source not in FACTS:
        return Path(source).name
    facts = FACTS[source]
    return f"the built-in '{source}' ({facts.species} {facts.region}){citations.cite(*facts.cite)}".replace(") (", "; ")


def _deconvolution(results: Results, record: dict[str, Any], citations: Citations) -> Iterator[str]:
    analysis = results.analysis
    leading, *others = analysis.estimates
    given = record["parameters"]
    versions = record["versions"]
    libraries = ", ".join(f"{name} {version}" for name, version in versions.items() if name != "deconbook")
    samples = len(analysis.leading.values)
    yield (
        f"The cell-type composition of {samples:,} bulk RNA-seq sample{'s' * (samples > 1)} was estimated by "
        f"{_method(leading, record, citations)}, as each type's {unit(analysis.leading)}, "
        f"in deconbook {versions['deconbook']} ({libraries}; seed {record['seed']})."
    )
    if leading in analysis.marker_sets:
        types = list(analysis.leading.values.columns)
        named = f" ({_joined(types)})" if len(types) <= 12 else ""
        yield f"The reference was {_reference(given['reference'][0], citations)}, with {len(types)} cell types{named}."
        genes = analysis.markers.loc[analysis.markers["method"] == leading, "gene"].nunique()
        gene_set = analysis.marker_sets[leading]
        source = citations.cite("huukimyers2025") if gene_set.startswith("mean-ratio") else ""
        yield f"The method was given {gene_set_in_words(gene_set)}{source}, {genes:,} genes in all."
    if given["cell_sizes"]:
        yield f"Each type's RNA per cell was taken from {Path(given['cell_sizes']).name}."
    elif ROUGH_SIZES in analysis.leading.notes:
        yield f"Each type's RNA per cell was taken from copies of AKT3{citations.cite('huukimyers2025')}."
    if further := [_reference(source, citations) for source in list(results.references)[1:]]:
        yield f"We repeated the estimate with {_joined(further)} as the reference."
    if given["reference"]:
        yield from _shaping(given, "each reference that had them" if further else "the reference")
    if results.batch_note:
        yield results.batch_note.replace("Removed the effect of", "Before deconvolution we removed the effect of")
    if others:
        yield f"For comparison we ran {_joined([_method(name, record, citations) for name in others])}."
    if published := [method.title for method in map(get_method, analysis.estimates) if method.citation in works()]:
        yield f"For {_joined(published)} we used deconbook's implementation, and not the original program."
    if "cibersortx" in analysis.estimates:
        yield "CIBERSORTx is closed, so that is a reimplementation from the published description."


def _shaping(given: dict[str, Any], where: str) -> Iterator[str]:
    if given["where"]:
        yield f"In {where}, only the cells with {_joined(given['where'])} were kept."
    for new, _, members in (setting.partition("=") for setting in given["merge"]):
        yield f"In {where}, the types {re.sub(', *', ', ', members.strip())} were pooled as {new.strip()}."
    if given["drop"]:
        yield f"In {where}, we left out {_joined(given['drop'])}."


def _tests(comparison: Comparison, citations: Citations) -> Iterator[str]:
    design = comparison.design
    terms = [f"terms for {_joined(list(design.covariates))}"] if len(design.covariates.columns) else []
    if design.donors is not None:
        terms.append(f"a random intercept for each of the {design.donors.nunique()} subjects")
    sizes = design.labels.value_counts()
    groups = _joined([f"{group} (n = {sizes[group]})" for group in design.groups])
    yield (
        f"Each type's share in {groups} was compared with that in {design.baseline} (n = {sizes[design.baseline]}) "
        f"by a linear model of logit shares with moderated variances{citations.cite('smyth2004')}, "
        f"after propeller{citations.cite('phipson2022')}."
    )
    if terms:
        yield f"The model had {', and '.join(terms)}."
    yield "Differences are given in share with 95% intervals, and the FDR is Benjamini and Hochberg's over all tests."
    if comparison.genes is not None:
        model = "a linear model" if design.donors is None else f"a mixed model{citations.cite('hoffman2021')}"
        yield (
            f"Genes were tested by {model} of log expression, normalised by TMM, with the same terms. It was fitted "
            f"with and without the estimated composition as covariates{citations.cite('sutton2022')}, "
            "and the FDR was taken within each group."
        )
