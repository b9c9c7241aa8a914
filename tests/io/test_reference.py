"""Every way of storing single cells gives the same reference, and leaves the counts on disk."""

import gzip
import pickle

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from deconbook.core import sources
from deconbook.core.errors import InputError
from deconbook.io.disk_sources import SparseOnDisk
from deconbook.io.reference import read_reference

LAYOUTS = {"csr": sparse.csr_matrix, "csc": sparse.csc_matrix, "dense": np.asarray}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_ENTRIES", 700)


@pytest.fixture
def atlas(counts):
    values = np.random.default_rng(1).poisson(np.geomspace(0.3, 3, 16), (300, 16)).astype(np.float32)
    labels = {"cell_type": ["Astro", "Exc L2/3", "NA"] * 100, "donor": ["01"] * 150 + ["Zoë"] * 150}
    cells = pd.DataFrame(labels, [f"AAAC{i}-1" for i in range(300)])
    return anndata.AnnData(values, cells, pd.DataFrame(index=counts.index))


def assert_holds(reference, atlas):
    np.testing.assert_allclose(reference.cells.matrix().toarray(), atlas.X, rtol=1e-6)
    assert reference.genes.tolist() == atlas.var_names.tolist()
    assert reference.labels.to_numpy().tolist() == atlas.obs[["cell_type", "donor"]].to_numpy().tolist()


def written(data, path, **options):
    data.write_zarr(path) if path.suffix == ".zarr" else data.write_h5ad(path, **options)
    return path


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("store", [None, "gzip", "lzf", "zarr", "memory"])
def test_stores_and_layouts(layout, store, atlas, tmp_path):
    data = anndata.AnnData(LAYOUTS[layout](atlas.X), atlas.obs, atlas.var)
    if store != "memory":
        data = written(data, tmp_path / ("a.zarr" if store == "zarr" else "a.h5ad"), compression=store)
    reference = pickle.loads(pickle.dumps(read_reference(data)))
    assert layout == "dense" or len(reference.cells.source.spans()) > 3
    assert reference.units == "umi"
    assert_holds(reference, atlas)


@pytest.mark.parametrize("place", ["raw.X", "counts", "umis"])
def test_counts_are_found_behind_normalised_values(place, atlas, tmp_path):
    data = anndata.AnnData(np.log1p(atlas.X), atlas.obs, atlas.var)
    if place == "raw.X":
        data.raw = atlas
        data = data[:, :5].copy()
    else:
        data.layers[place], data.layers["spliced"] = sparse.csr_matrix(atlas.X, dtype=np.int64), atlas.X // 2
    path = written(data, tmp_path / "a.h5ad")
    backed = anndata.read_h5ad(path, backed="r")
    for source in (data, path, backed):
        reference = read_reference(source)
        assert_holds(reference, atlas)
        assert f"Took '{place}'" in reference.notes[0]
    backed.file.close()


def test_several_count_layers_are_listed(atlas):
    data = anndata.AnnData(atlas.X * 2, atlas.obs, atlas.var, layers={"cleaned": atlas.X})
    with pytest.raises(InputError, match="'X', 'cleaned'.*--layer"):
        read_reference(data)
    with pytest.raises(InputError, match="Did you mean 'cleaned'"):
        read_reference(data, layer="clean")
    assert_holds(read_reference(data, layer="cleaned"), atlas)


def test_logged_and_scaled_cells(atlas, tmp_path):
    path = written(anndata.AnnData(sparse.csr_matrix(np.log1p(atlas.X)), atlas.obs, atlas.var), tmp_path / "a.h5ad")
    with pytest.raises(InputError, match="log-transformed.*--reference-units"):
        read_reference(path)
    reference = read_reference(path, units="log1p")
    assert_holds(reference, atlas)
    assert reference.rna_per_cell is None
    with pytest.raises(InputError, match="negative values"):
        read_reference(anndata.AnnData(atlas.X - 1, atlas.obs))


def test_reading_takes_no_pass_over_the_counts(fixtures, monkeypatch):
    monkeypatch.setattr(SparseOnDisk, "read", None)
    assert isinstance(read_reference(fixtures / "sim7" / "reference.h5ad").cells.source, SparseOnDisk)


def test_umi_and_read_counts_are_told_apart(case):
    assert case.reference.units == {"sim7": "umi", "cortex": "counts"}[case.folder.name]


def test_damaged_positions_are_refused(atlas, tmp_path):
    path = written(anndata.AnnData(sparse.csr_matrix(atlas.X), atlas.obs), tmp_path / "a.h5ad")
    with h5py.File(path, "r+") as file:
        file["X/indices"][5] = 16
    with pytest.raises(InputError, match="a.h5ad is damaged"):
        read_reference(path).cells.matrix()


def test_ten_x_forms_with_a_label_table(atlas, saved, tmp_path):
    labels = saved(atlas.obs[::-1].to_csv(index_label="barcode"), "labels.csv")
    features = pd.DataFrame({"id": [*atlas.var_names, "CD3"], "name": "x", "feature_type": "Gene Expression"})
    features.loc[16, "feature_type"] = "Antibody Capture"
    matrix = sparse.csc_matrix(np.c_[atlas.X, atlas.X[:, 0]].T.astype(np.int32))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name in ("data", "indices", "indptr", "shape"):
            file[f"matrix/{name}"] = getattr(matrix, name)
        file["matrix/barcodes"] = np.array(atlas.obs_names.tolist(), "S")
        for name in features:
            file[f"matrix/features/{name}"] = np.array(features[name].tolist(), "S")
    with gzip.open(tmp_path / "matrix.mtx.gz", "wb") as file:
        io.mmwrite(file, matrix)
    features.to_csv(tmp_path / "features.tsv.gz", sep="\t", header=False, index=False)
    saved("\n".join(atlas.obs_names), "barcodes.tsv")
    for source in (tmp_path / "a.h5", tmp_path / "matrix.mtx.gz", tmp_path):
        assert_holds(read_reference(source, labels=labels), atlas)
    with pytest.raises(InputError, match="--labels"):
        read_reference(tmp_path / "a.h5")


def test_text_counts_with_a_label_table(atlas, saved):
    table = atlas.to_df().T.astype(int)
    changed_by_r = table.rename(columns=lambda cell: cell.replace("-", "."))
    for text in (table.to_csv(), table.T.to_csv(), changed_by_r.to_csv() + "no_feature" + ",9" * 300):
        assert_holds(read_reference(saved(text), labels=atlas.obs), atlas)
    assert_holds(read_reference(table, labels=saved(atlas.obs.to_csv(index=False))), atlas)
    with pytest.raises(InputError, match="missing.*'AAAC0-1'"):
        read_reference(saved(table.mask(np.eye(16, 300, dtype=bool)).to_csv()), labels=atlas.obs)
    with pytest.raises(InputError, match="look like cells.*--labels"):
        read_reference(table[:6])


def test_half_precision_is_read_and_one_type_is_refused(atlas):
    assert_holds(read_reference(anndata.AnnData(atlas.X.astype(np.float16), atlas.obs, atlas.var)), atlas)
    with pytest.raises(InputError, match="one cell type, 'Astro'"):
        read_reference(atlas[::3])


def test_repeated_genes_are_summed(atlas):
    atlas.var_names = [*atlas.var_names[:-1], "GFAP"]
    reference = read_reference(atlas)
    assert len(reference.genes) == 15
    np.testing.assert_array_equal(reference.cells.matrix().toarray()[:, 0], atlas.X[:, 0] + atlas.X[:, -1])


def test_signatures(counts, saved, assert_same):
    counts = counts.rename(columns={"007": "End"})
    for source in (counts, saved(counts.to_csv(), "a.csv"), saved(counts.T.to_csv(sep=";"))):
        reference = read_reference(source)
        assert_same(reference.profiles, counts)
        assert reference.rna_per_cell is None
    means = counts / 9000
    with pytest.raises(InputError, match="--reference-units"):
        read_reference(means)
    np.testing.assert_allclose(read_reference(means, units="umi").rna_per_cell, means.sum())
    with pytest.raises(InputError, match="cell type 'NA' is empty"):
        read_reference(counts.assign(NA=0))


@pytest.mark.parametrize("suffix", ["", ".{}", "...{}"])
def test_cells_named_by_their_type(suffix, atlas, saved):
    repeats = atlas.obs.groupby("cell_type").cumcount()
    names = [name + suffix.format(n) * bool(n) for name, n in zip(atlas.obs["cell_type"], repeats, strict=True)]
    atlas.obs["donor"] = "all"
    assert_holds(read_reference(saved(atlas.to_df().T.to_csv(header=names))), atlas)


def test_cells_and_labels_without_names(atlas, saved):
    atlas.obs["donor"] = "all"
    counts = saved(atlas.to_df().to_csv(index=False))
    for header in ("", "Celltype\n", "my labels\n"):
        assert_holds(read_reference(counts, labels=saved(header + "\n".join(atlas.obs["cell_type"]), "a.txt")), atlas)
    with pytest.raises(InputError, match="299 labels.*300 cells"):
        read_reference(counts, labels=saved("x\n" + "\n".join(atlas.obs["cell_type"][1:]), "a.txt"))


@pytest.mark.parametrize("option", [{"cell_type": "kind"}, {"donor": "who"}, {"where": {"region": ["ACC"]}}])
def test_options_with_no_effect_are_refused(option, counts):
    for source in (counts, read_reference(counts)):
        with pytest.raises(InputError, match="would have no effect"):
            read_reference(source, **option)


def test_cells_are_chosen_by_any_column(atlas):
    atlas.obs["batch"] = np.arange(300) // 100
    chosen = read_reference(atlas, where={"batch": ["0", 1], "donor": "Zoë"})
    assert_holds(chosen, atlas[150:200])
    with pytest.raises(InputError, match="Did you mean 'Zoë'"):
        read_reference(atlas, where={"donor": ["Zoe"]})


def test_logarithms_behind_scaled_values_are_named(atlas):
    data = anndata.AnnData(np.log1p(atlas.X), atlas.obs, atlas.var)
    data.raw = data.copy()
    data.X = data.X - data.X.mean(axis=0)
    with pytest.raises(InputError, match="--layer raw.X --reference-units log1p"):
        read_reference(data)
    assert_holds(read_reference(data, units="log1p"), atlas)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_lazy_and_backed_views(layout, atlas, tmp_path):
    pytest.importorskip("xarray")
    path = written(anndata.AnnData(LAYOUTS[layout](atlas.X), atlas.obs, atlas.var), tmp_path / "a.h5ad")
    assert_holds(read_reference(anndata.experimental.read_lazy(path)), atlas)
    assert_holds(read_reference(anndata.read_h5ad(path, backed="r")[:90]), atlas[:90])


def test_loom_gets_advice_for_single_cells(saved):
    with pytest.raises(InputError, match="as h5ad"):
        read_reference(saved("", "cells.loom"))
