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


@pytest.fixture
def groups(table):
    return table.iloc[:, :6].set_axis(["Anna", "Bo", "Cy", "Di", "Ed", "Flo"], axis=1)


@pytest.mark.parametrize("statistic", ["sum", "mean", "std", "sem", "var"])
@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 5], [0, 3, 1, 4, 2, 5]])
def test_groups_summaries_are_told_by_their_values(statistic, order, groups, assert_same):
    normalised = groups / 7
    summaries = {"x": normalised.iloc[:, :3].agg(statistic, axis=1), "y": normalised.iloc[:, 3:].agg(statistic, axis=1)}
    samples = normalised.iloc[:, order]
    assert_same(read_bulk(samples.join(pd.DataFrame(summaries).round(2))).values, samples)


def test_summaries_of_absent_samples_are_told_by_their_names(table, groups, assert_same):
    extra = dict(zip(["meanCtrl", "sdCtrl", "AD_mean", "AD_SD"], table.iloc[:, 6:10].to_numpy().T, strict=True))
    samples = groups.rename(columns={"Flo": "sleep_SD"})
    assert_same(read_bulk(samples.assign(**extra)).values, samples)
    assert_same(read_bulk(table.assign(S=table.mean(axis=1).round() * 2, padj=0.5)).values, table)


@pytest.mark.parametrize(
    ("counts", "others"),
    [("{} Read Count", "{} TPM"), ("read_count_{}", "fpkm_{}"), ("{}", "norm.{}"), ("{}.raw", "{}_log2CPM")],
)
def test_other_measures_are_told_by_their_names(counts, others, groups, assert_same):
    wanted = groups.rename(columns=counts.format)
    assert_same(read_bulk((groups / 7).rename(columns=others.format).join(wanted)).values, wanted)


def test_other_measures_are_told_by_their_zeros(groups, rng, assert_same):
    counts = groups.mask(rng.random(groups.shape) < 0.1, 0).add_suffix(".x")
    rates = counts.div(rng.uniform(1, 9, len(counts)), axis=0).add_suffix(".y")
    assert_same(read_bulk(counts.join(rates)).values, counts)
    assert_same(read_bulk(counts.join(np.log2(rates + 8))).values, counts)
    assert_same(read_bulk(counts.join(rates), units="fpkm").values, rates)
    other_samples = counts.iloc[:, :3].join(rates.iloc[:, 3:]).set_axis(list("abcdef"), axis=1).add_suffix("1")
    assert_same(read_bulk(other_samples).values, other_samples)


def test_empty_and_sparse_columns_of_text(table, rng, saved, assert_same):
    ids = rng.choice(10**5, len(table), replace=False).astype(object)
    ids[300] = "12;13"
    annotated = table.assign(ids=ids, family="-", remarks=[None] * 399 + ["check this"])
    for source in (annotated, saved(annotated.to_csv())):
        assert_same(read_bulk(source).values, table)


@pytest.mark.parametrize(("cell", "message"), [("#REF!", "holds '#REF!'"), ("", "missing.*'S011'")])
def test_a_sample_without_numbers_is_not_annotation(cell, message, table, saved):
    with pytest.raises(InputError, match=message):
        read_bulk(saved(table.assign(S011=cell).to_csv()))


def test_text_in_a_sample_is_refused(groups, saved):
    typed = groups.astype(object)
    typed.iloc[300, 5] = "n.d."
    for source in (typed, saved(typed.to_csv()), saved(typed.T.to_csv(), "turned.csv")):
        with pytest.raises(InputError, match="'Flo'.* is 'n.d.', not a number"):
            read_bulk(source)


def test_lengths_do_not_hide_logarithms_that_follow_them(groups, rng):
    logged = np.log2(groups / groups.median(axis=None) + 1)
    with pytest.raises(InputError, match="log-transformed"):
        read_bulk(logged.assign(bp=groups["Bo"] + rng.integers(100, 200, len(groups))))


def test_logarithms_of_some_samples_are_refused(table):
    with pytest.raises(InputError, match="'S003' look log-transformed"):
        read_bulk(table.assign(S003=np.log2(table["S003"] + 1)))


def test_a_cell_type_that_is_never_zero_stays(rng):
    levels = rng.lognormal(3, 2, (1500, 3)) * (rng.random((1500, 3)) < [0.7, 0.7, 1])
    signature = pd.DataFrame(levels, columns=["Astro", "Oligo", "Neuron"]).rename(index="G{}".format)
    assert set(read_reference(signature).cell_types) == set(signature.columns)


def test_numbered_cells_are_not_cell_types(rng):
    names = [f"{kind}_{number}" for kind in ("Astro", "Oligo") for number in range(12)]
    cells = pd.DataFrame(rng.lognormal(3, 2, (400, 24)) * (rng.random((400, 24)) < 0.2), columns=names)
    with pytest.raises(InputError, match="look like cells"):
        read_reference(cells.rename(index="G{}".format))


def test_ids_may_follow_their_annotation(table, saved, assert_same):
    described = table.rename_axis("gene_id").reset_index()
    described.insert(0, "biotype", "coding")
    assert_same(read_bulk(saved(described.to_csv(index=False))).values, table)


def test_an_empty_cell_type_is_refused(groups):
    with pytest.raises(InputError, match="missing.*cell type 'Flo'"):
        read_reference(groups.assign(Flo=np.nan))
