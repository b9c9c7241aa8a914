"""What a method is: one numerical function, and one record of what it needs and gives."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from deconbook.core.bulk import BULK_UNITS, Bulk
from deconbook.core.errors import NotApplicableError, unknown
from deconbook.core.estimate import Estimate
from deconbook.core.reference import LEVELS, Reference

_NEEDS = ("nothing", *LEVELS)


@dataclass(frozen=True, eq=False)
class Problem:
    """The inputs of one method call.

    Attributes
    ----------
    bulk
        The whole bulk table, its genes renamed to the reference's ids.
    given_reference
        The whole reference, if there is one. Methods that need it read `reference`.
    markers
        The chosen genes that both sides have: ``gene``, and ``cell_type`` where the set assigns one.
    seed
        For methods that draw at random.
    cell_sizes
        The user's RNA per cell of each type, if given.
    """

    bulk: Bulk
    given_reference: Reference | None
    markers: pd.DataFrame
    seed: int = 0
    cell_sizes: pd.Series | None = None

    @property
    def reference(self) -> Reference:
        """The whole reference."""
        if self.given_reference is None:
            raise NotApplicableError("This method needs a reference.")
        return self.given_reference

    @cached_property
    def genes(self) -> pd.Index:
        """The chosen genes, each once."""
        return pd.Index(self.markers["gene"].unique(), name="gene")

    @cached_property
    def shared_genes(self) -> pd.Index:
        """All genes that both sides have, in the reference's order."""
        return self.reference.genes[self.reference.genes.isin(self.bulk.genes)]

    @property
    def has_typed_markers(self) -> bool:
        """Whether the set assigns its genes to cell types; ``full`` and the variable genes do not."""
        return bool(self.markers["cell_type"].notna().all())

    def table(self, values: np.ndarray) -> pd.DataFrame:
        """Label an array of samples × cell types."""
        return pd.DataFrame(values, self.bulk.samples, self.reference.cell_types)


@dataclass(frozen=True, kw_only=True)
class Method:
    """A method's record. Only ``title`` and ``solve`` are required.

    Attributes
    ----------
    title, idea
        Its name in print, and how it works in a few words.
    solve
        ``solve(problem, *, option=default)``, from a `Problem` to an `Estimate`.
        Its keyword-only parameters are the method's options.
    name
        What tables call it. A module, file or entry point gives its own name; otherwise it follows from the title.
    citation
        Its key in ``book/references.bib``.
    needs
        The least that the reference must hold: ``nothing``, ``signature``, ``summary`` or ``cells``.
    share_of
        What its own numbers are a share of, in words; None if it gives scores.
    cohort_dependent
        Whether a sample's answer depends on the other samples.
    markers
        Its default gene set.
    donors, samples
        The fewest reference donors and bulk samples that it works with.
    units
        The bulk units that it accepts.
    order_dependent
        Which of ``genes``, ``cells`` and ``samples`` can change its answer by their order.
    names_types
        Whether its columns are the reference's cell types, not labels of its own.
    own_level
        Whether its cohort mean comes from the bulk. Bisque's is the reference's.
    most_types
        The most cell types at which the default run includes it. Past that it runs only by name.
    caveat
        What must be said wherever its results are shown.

    Examples
    --------
    >>> import numpy as np
    >>> import deconbook as db
    >>> def equal(problem):
    ...     shape = len(problem.bulk.samples), len(problem.reference.cell_types)
    ...     return db.Estimate(problem.table(np.full(shape, 1 / shape[1])), "rna")
    >>> study = db.load_study("demo")
    >>> db.deconvolve(study.bulk, study.reference, method=db.Method(title="Equal", solve=equal))
    Estimate(equal, 110 samples × 7 types, share of rna)
    """

    title: str
    solve: Callable[..., Estimate]
    name: str = ""
    idea: str = ""
    citation: str = ""
    needs: str = "signature"
    share_of: str | None = "RNA"
    cohort_dependent: bool = False
    markers: str = "mean-ratio-top100"
    donors: int = 1
    samples: int = 1
    units: tuple[str, ...] = BULK_UNITS
    order_dependent: tuple[str, ...] = ()
    names_types: bool = True
    own_level: bool = True
    most_types: int | None = None
    caveat: str = ""

    def __post_init__(self) -> None:
        if self.needs not in _NEEDS:
            raise unknown("value of 'needs'", self.needs, _NEEDS)

    @property
    def options(self) -> dict[str, Any]:
        """Each option's default."""
        parameters = inspect.signature(self.solve).parameters.values()
        return {option.name: option.default for option in parameters if option.kind is option.KEYWORD_ONLY}

    def obstacle(self, bulk: Bulk, reference: Reference | None) -> str | None:
        """Say why the method cannot run on these inputs, or give None if it can."""
        if self.needs != "nothing":
            if reference is None:
                return f"{self.title} needs a reference."
            if not reference.has(self.needs):
                held = "a summary" if reference.has("summary") else "a signature"
                return f"{self.title} needs single cells, and {reference.name} is only {held}."
            if self.donors > 1 and len(reference.cell_counts) < self.donors:
                found = len(reference.cell_counts)
                return f"{self.title} needs at least {self.donors} donors, and {reference.name} has {found}."
        if len(bulk.samples) < self.samples:
            return f"{self.title} needs at least {self.samples} bulk samples, and {bulk.name} has {len(bulk.samples)}."
        if bulk.units not in self.units:
            return (
                f"{self.title} needs the bulk in {' or '.join(self.units)}, and {bulk.name} is in {bulk.units} units."
            )
        return None
