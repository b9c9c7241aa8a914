"""What is not expression is set aside before any check, whatever its name, and no sample goes with it."""

import numpy as np
import pandas as pd
import pytest

from deconbook.core.errors import InputError
from deconbook.io.bulk import read_bulk
from deconbook.io.reference import read_reference

ANNOTATION = {
    "GC content": lambda t, rng: rng.normal(47, 8, len(t)),
    "position": lambda t, rng: rng.integers(10_000, 200_000_000, len(t)),
    "length": lambda t, rng: rng.integers(500, 9000, len(t)),
    "p value with gaps": lambda t, rng: np.where(rng.random(len(t)) < 0.2, np.nan, rng.beta(0.3, 1, len(t))),
    "fold change": lambda t, rng: rng.normal(0, 1, len(t)),
    "mean": lambda t, rng: t.mean(axis=1),
    "sum": lambda t, rng: t.sum(axis=1),
}


@pytest.fixture
def table(sim7):
    return sim7.bulk.values[:400]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("kind", ANNOTATION)
def test_annotation_is_told_by_its_values(kind, table, rng, saved, assert_same):
    annotated = table.assign(extra=ANNOTATION[kind](table, rng))
    for source in (saved(annotated.to_csv()), annotated.T):
        bulk = read_bulk(source)
        assert_same(bulk.values, table)
        assert any("Set aside the columns 'extra'" in note for note in bulk.notes)
    logged = np.log2(table + 1)
    with pytest.raises(InputError, match="log-transformed"):
        read_bulk(logged.assign(extra=ANNOTATION[kind](logged, rng)))


def test_a_signature_loses_its_annotation_and_no_cell_type(sim7, rng, assert_same):
    markers = sim7.reference.signature().loc[sim7.markers("top25")["gene"]]
    assert_same(read_reference(markers.assign(extra=rng.normal(47, 8, len(markers)))).profiles, markers)


def test_poor_samples_stay(table, rng):
    first = table.iloc[:, 0]
    poor = table.assign(
        shallow=rng.multinomial(60, first / first.sum()),
        shuffled=rng.permutation(first.to_numpy()),
        S999=rng.integers(0, 1000, len(table)),
    )
    bulk = read_bulk(poor)
    assert bulk.samples.equals(poor.columns)
    assert any(note.startswith("Kept 'shuffled', 'S999'") for note in bulk.notes)


def test_more_annotation_than_samples_is_refused_by_name(table, rng):
    with pytest.raises(InputError, match="'a', 'b' and 'S000' are unlike"):
        read_bulk(table[["S000"]].assign(a=rng.normal(47, 8, len(table)), b=rng.random(len(table))))


@pytest.mark.parametrize("name", ["Total", "all genes", "years"])
def test_a_large_row_does_not_hide_logarithms(name, table, rng, assert_same):
    logged = np.log2(table + 1)
    row = pd.Series(rng.integers(20, 90, 12), table.columns) if name == "years" else logged.sum()
    padded = pd.concat([logged, row.to_frame(name).T])
    for source in (padded, padded.T):
        with pytest.raises(InputError, match="log-transformed"):
            read_bulk(source)
        assert_same(read_bulk(source, units="log2p1").values, table)


def test_a_vendors_counts_beside_fpkm(table, saved, assert_same):
    counts = table.add_suffix("_count")
    fpkm = (table / 7).add_suffix("_fpkm")
    places = pd.DataFrame({"gene_chr": ["1", "MT"] * 200, "gene_start": 5, "gene_end": 9}, table.index)
    path = saved(
        pd.concat([fpkm, counts, places], axis=1).assign(gc=np.linspace(30, 70, 400)).to_csv(sep="\t"), "genes.xls"
    )
    assert_same(read_bulk(path).values, counts)
    assert_same(read_bulk(path, units="fpkm").values, fpkm)
