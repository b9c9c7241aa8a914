"""What must hold for every registered method, on seeded random atlases."""

from dataclasses import replace
from typing import NamedTuple

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import deconbook as db
from deconbook.methods.registry import all_methods

METHODS = all_methods()
WITH_REFERENCE = [name for name, method in METHODS.items() if method.needs != "nothing"]
WITHOUT = [name for name in METHODS if name not in WITH_REFERENCE]
seeds = st.integers(0, 2**32 - 1)
few = settings(max_examples=3)


class Inputs(NamedTuple):
    bulk: pd.DataFrame
    counts: np.ndarray
    genes: pd.Index
    labels: pd.DataFrame

    def solve(self, method, form=sparse.csr_matrix):
        atlas = anndata.AnnData(form(self.counts), self.labels, pd.DataFrame(index=self.genes))
        return db.deconvolve(db.read_bulk(self.bulk), db.read_reference(atlas), method=method).values


def simulate(seed):
    rng = np.random.default_rng(seed)
    types, genes, cells = rng.integers(2, 6), 300, 400
    profiles = rng.lognormal(0, 1, (genes, 1)) * rng.lognormal(0, 0.3, (genes, types))
    profiles[np.arange(genes), np.arange(genes) % types] *= 1 + rng.gamma(1, 5, genes)
    kinds, donors = rng.integers(types, size=cells), rng.integers(3, size=cells)
    counts = rng.poisson(profiles.T[kinds] * rng.lognormal(0, 0.2, (3, genes))[donors]).astype(np.float32)
    labels = pd.DataFrame({"cell_type": [f"type {k}" for k in kinds], "donor": [f"d{d}" for d in donors]})
    rates = 500 * profiles @ rng.dirichlet(np.full(types, 0.7), 8).T * rng.lognormal(0, 0.3, (genes, 1))
    names = pd.Index([f"gene{i}" for i in range(genes)])
    bulk = pd.DataFrame(rng.poisson(rates), names, [f"sample {i}" for i in range(8)])
    return Inputs(bulk, counts, names, labels.rename(index="cell{}".format))


def assert_same(first, second):
    pd.testing.assert_frame_equal(first, second.loc[first.index, first.columns], atol=1e-5, rtol=1e-5)


def shuffled(inputs, axis, rng):
    if axis == "samples":
        return inputs._replace(bulk=inputs.bulk.sample(frac=1, axis=1, random_state=rng))
    if axis == "cells":
        order = rng.permutation(len(inputs.labels))
        return inputs._replace(counts=inputs.counts[order], labels=inputs.labels.iloc[order])
    order = rng.permutation(len(inputs.genes))
    return Inputs(
        inputs.bulk.sample(frac=1, random_state=rng), inputs.counts[:, order], inputs.genes[order], inputs.labels
    )


@pytest.mark.parametrize("method", WITH_REFERENCE)
@few
@given(seeds)
def test_methods_with_a_reference(method, seed):
    record, inputs = METHODS[method], simulate(seed)
    values = inputs.solve(method)
    assert list(values.index) == list(inputs.bulk.columns)
    if record.names_types:
        assert set(values.columns) == set(inputs.labels["cell_type"])
    if record.share_of:
        assert (values >= 0).all(axis=None)
        assert np.allclose(values.sum(axis=1), 1)
    assert_same(inputs.solve(method, np.array), values)
    assert_same(inputs.solve(method, sparse.csc_matrix), values)
    for axis in {"genes", "cells", "samples"} - set(record.order_dependent):
        assert_same(shuffled(inputs, axis, np.random.default_rng(seed)).solve(method), values)
    if not record.cohort_dependent:
        assert_same(inputs._replace(bulk=inputs.bulk.iloc[:, :1]).solve(method), values)


@pytest.mark.parametrize("method", WITHOUT)
def test_methods_without_a_reference(method, cortex):
    record = METHODS[method]
    bulk = replace(cortex.bulk, values=cortex.bulk.values.iloc[:: 1 if method == "xcell" else 8])
    values = db.deconvolve(bulk, method=method).values
    assert list(values.index) == list(bulk.samples)
    if record.share_of:
        assert (values >= 0).all(axis=None)
        assert np.allclose(values.sum(axis=1), 1)
    for axis in {"genes", "samples"} - set(record.order_dependent):
        table = bulk.values.sample(frac=1, axis=int(axis == "samples"), random_state=0)
        assert_same(db.deconvolve(replace(bulk, values=table), method=method).values, values)
