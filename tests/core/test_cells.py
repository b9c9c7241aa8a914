"""Streamed sums against the same sums on a dense matrix, however the blocks are cut."""

import pickle

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from numba.core import caching
from scipy import sparse

import deconbook as db
from deconbook.core import sources
from deconbook.core.cells import Cells
from deconbook.core.kernels import compiled
from deconbook.io import disk_sources


@pytest.mark.parametrize("layout", [np.array, sparse.csc_array])
@given(st.integers(0, 1000), st.sampled_from([7, 100, 10**6]), st.sampled_from([1.0, 0.37, 20.0]))
def test_sums_equal_the_dense_ones(layout, seed, block_entries, scale):
    rng = np.random.default_rng(seed)
    counts, names = scale * rng.poisson(1.5, (40, 12)), rng.integers(9, size=12).astype(str)
    labels = pd.DataFrame({"cell_type": rng.choice(list("abc"), 40), "donor": rng.choice(list("xy"), 40)})
    chosen = rng.permutation(40)[:30]
    dense = pd.DataFrame(counts).T.groupby(names, sort=False).sum().T.iloc[chosen]
    types, totals, weights = labels["cell_type"].iloc[chosen], dense.sum(axis=1), rng.random((2, 30))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "BLOCK_ENTRIES", block_entries)
        reference = db.Reference.from_cells(layout(counts), names, labels).on_cells(chosen)
        assert np.allclose(reference.cells.matrix().toarray(), dense)
        assert np.allclose(reference.cells.weighted_sums(sparse.csr_array(weights)), weights @ dense)
        assert list(reference.cells.detected()) == list((dense > 0).sum(axis=1))
        assert np.allclose(reference.profiles.T, dense.groupby(types).mean())
        moments = reference.moments
        some = reference.genes[::-2]
        held = reference.on_genes(some)
        assert np.allclose(held.cells.matrix().toarray(), dense[some])
        shares = dense[some].div(dense[some].sum(axis=1), axis=0).groupby(types).sum()
        assert np.allclose(held.cells.share_sums(held.type_codes, len(held.cell_types)), shares)
    terms = {
        "detected": dense > 0,
        "log_normalised": np.log2(dense.div(totals / totals.mean(), axis=0) + 1),
        "squares": dense**2,
        "log_count": np.log2(dense + 0.1) * (dense > 0),
        "log_count_squares": np.log2(dense + 0.1) ** 2 * (dense > 0),
        "share": dense.div(totals, axis=0),
    }
    for name, values in terms.items():
        assert np.allclose(getattr(moments, name).T, values.groupby(types).sum()), name


@pytest.mark.parametrize(("value", "cause"), [(-1, "negative"), (np.nan, "missing"), (np.inf, "infinite")])
@pytest.mark.parametrize("sums", ["pseudobulk", "moments"])
def test_impossible_counts_are_refused(value, cause, sums):
    reference = db.Reference.from_cells(
        np.array([[value, 9.0], [1, 2]]), ["g", "h"], pd.DataFrame({"cell_type": ["a", "b"]})
    )
    with pytest.raises(db.InputError, match=cause):
        getattr(reference, sums)


def test_the_loops_run_where_no_cache_can_be_written(monkeypatch):
    # numba has no place for a cache once its list of places is empty, as with a read-only install and home.
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])

    def double(value):
        return 2 * value

    with pytest.raises(RuntimeError, match="cannot cache"):
        njit(cache=True)(double)
    assert compiled(double)(21) == 42


@pytest.mark.parametrize("largest", [3, 300, 70_000, 0.5])
def test_a_gzipped_atlas_reads_the_same_from_its_kept_blocks(tmp_path, monkeypatch, largest):
    monkeypatch.setattr(sources, "BLOCK_ENTRIES", 500)
    monkeypatch.setattr(disk_sources, "_KEPT_ENTRIES", 2000)
    counts = np.random.default_rng(0).poisson(1, (20, 300)).astype(np.float32)
    counts[0, 0] = largest
    labels = pd.DataFrame({"cell_type": list("ab") * 10}).rename(index=str)
    anndata.AnnData(sparse.csr_matrix(counts), labels).write_h5ad(tmp_path / "atlas.h5ad", compression="gzip")
    with h5py.File(tmp_path / "atlas.h5ad") as file:
        source = disk_sources.SparseOnDisk.of(tmp_path / "atlas.h5ad", file["X"], counts.shape, by_cell=True)
    size = len(pickle.dumps(source))
    for _ in range(2):
        assert np.array_equal(Cells.of(source).matrix().toarray(), counts)
    assert 0 < len(source._inflated) < len(source.spans())
    assert len(pickle.dumps(source)) == size
