"""Gene ids of different kinds meet, and so do read counts and RPKM."""

import gc
import weakref
from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import pytest

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError
from deconbook.core.reference import Reference
from deconbook.io.bulk import read_bulk
from deconbook.io.genes import annotate
from deconbook.io.matching import match_inputs, translate_genes
from deconbook.io.reference import read_reference

SPELLINGS = {
    "symbol": lambda symbol, ensembl: symbol,
    "mouse case": lambda symbol, ensembl: symbol.capitalize(),
    "changed by R": lambda symbol, ensembl: symbol.replace("-", "."),
    "ensembl": lambda symbol, ensembl: ensembl,
    "versioned": lambda symbol, ensembl: f"{ensembl}.12",
    "symbol first": lambda symbol, ensembl: f"{symbol}_{ensembl}",
    "ensembl first": lambda symbol, ensembl: f"{ensembl}.3|{symbol}",
}


@pytest.mark.parametrize("theirs", SPELLINGS)
def test_every_spelling_finds_every_other(theirs, counts, ensembl):
    targets = pd.Index(map(SPELLINGS[theirs], counts.index, ensembl, strict=True))
    for spell in SPELLINGS.values():
        assert (
            translate_genes(pd.Index(map(spell, counts.index, ensembl, strict=True)), targets[::-1]).tolist()
            == targets.tolist()
        )


@pytest.mark.parametrize(
    ("genes", "targets", "expected"),
    [
        (["AC012494.1", "AC012494.2"], ["AC012494.2", "AC012494"], ["AC012494.1", "AC012494.2"]),
        (["ENSG00000108387"], ["SEPT4"], ["SEPT4"]),
        (["ENSG00000108387"], ["SEPT4", "SEPTIN4"], ["SEPTIN4"]),
        (["ENSG00000182378"], ["ENSG00000182378.1_PAR_Y", "ENSG00000182378.1"], ["ENSG00000182378.1"]),
        (["X_ENSG00000000001"], ["X_ENSG00000000002"], ["X_ENSG00000000001"]),
        (["2670", "4155", "361"], ["AQP4", "GFAP", "MBP"], ["GFAP", "MBP", "AQP4"]),
        (["1", "2"], ["A1BG", "A2M"], ["1", "2"]),
    ],
)
def test_hard_cases(genes, targets, expected):
    assert translate_genes(pd.Index(genes), pd.Index(targets)).tolist() == expected


def test_lists_that_agree_as_written_match_loosely_only_on_known_symbols():
    same = [f"G{i}" for i in range(3000)]
    found = translate_genes(pd.Index([*same, "Gfap", "NOVEL"]), pd.Index([*same, "GFAP", "Novel"]))
    assert found[-2:].tolist() == ["GFAP", "NOVEL"]


def test_annotation():
    table = annotate(["xist", "ENSG00000198804.2", "G00001"])
    assert table.iloc[0, :4].tolist() == ["ENSG00000229807", "XIST", "ncRNA", "X"]
    assert table.iloc[1, :4].tolist() == ["ENSG00000198804", "MT-CO1", "protein-coding", "MT"]
    assert table.loc["G00001"].isna().all()


def test_matching_sums_keeps_and_settles(counts, ensembl, assert_same):
    table = counts.set_axis(ensembl + ".1")
    table.loc[ensembl[0] + ".1_PAR_Y"], table.loc["novel"] = 5, 7
    reference = read_reference(counts)
    bulk, same = match_inputs(read_bulk(table), reference)
    assert same is reference
    assert_same(bulk.values[:16], counts + 5 * (counts.index == "GFAP")[:, None])
    assert bulk.genes[16:].tolist() == ["novel"]
    notes = " ".join(bulk.notes)
    assert all(fact in notes for fact in ("16 genes are in both", "Ensembl ids and symbols", "'novel'", "Summed 1 "))
    for again in (bulk, replace(bulk)):
        assert match_inputs(again, reference)[0] is again
    watcher = weakref.ref(bulk)
    del bulk, again
    gc.collect()
    assert watcher() is None


def test_a_files_own_second_id_is_used(counts, assert_same):
    counts.index = [f"novel{i}" for i in range(16)]
    ids = pd.Index([f"ENSG999999999{i:02}" for i in range(16)], name="gene_id")
    both = counts.assign(gene_name=counts.index).set_axis(ids)
    assert_same(match_inputs(read_bulk(both), read_reference(counts))[0].values, counts)
    assert_same(match_inputs(read_bulk(counts), read_reference(both))[0].values, counts.set_axis(ids))


def test_the_reference_settles_the_orientation_of_unknown_ids(counts, assert_same):
    counts.index = [f"G{i:05}" for i in range(16)]
    assert_same(match_inputs(read_bulk(counts.T), read_reference(counts))[0].values, counts)


def test_too_few_shared_genes(sim7, counts):
    bulk = Bulk(counts.rename(index={"GAD1": "G00001"}).astype(float))
    with pytest.raises(InputError, match="shared: 1 of the 16.*symbols such as 'GFAP'.*such as 'G00000'"):
        match_inputs(bulk, sim7.reference)


@pytest.fixture
def lengths(counts):
    return pd.Series(np.geomspace(9000, 500, 16), counts.index)


def shares(table):
    return table / table.sum()


def test_a_signature_is_rescaled_so_that_counts_stay_counts(counts, lengths, ensembl, assert_same):
    bulk = read_bulk(counts.assign(Length=lengths).set_axis(ensembl))
    matched, reference = match_inputs(bulk, Reference.from_signature(counts.div(lengths, axis=0), units="rpkm"))
    assert_same(matched.values, counts)
    assert_same(shares(reference.profiles), shares(counts))
    assert match_inputs(replace(matched), reference)[1] is reference


@pytest.mark.parametrize("units", ["counts", "umi"])
def test_tpm_is_rescaled_against_read_counts_only(units, counts, lengths, assert_same):
    tpm = counts.div(lengths, axis=0)
    cells = anndata.AnnData(
        counts.T, pd.DataFrame({"cell_type": list("AABB")}, counts.columns), lengths.to_frame("length")
    )
    reference = read_reference(cells, units=units)
    bulk, same = match_inputs(read_bulk(tpm, units="tpm"), reference)
    assert same is reference
    assert_same(shares(bulk.values), shares(counts if units == "counts" else tpm))


def test_unknown_lengths_are_noted_once(counts):
    reference = Reference.from_signature(counts, units="rpkm")
    bulk, _ = match_inputs(replace(match_inputs(read_bulk(counts), reference)[0]), reference)
    assert sum("neither gives gene lengths" in note for note in bulk.notes) == 1


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("ENSMUSG{:011}", "species differ.*mouse.*human"), ("ENST{:011}.2", "tximport"), ("NM_{:06}", "tximport")],
)
def test_ids_that_cannot_match_are_explained(pattern, message, counts):
    bulk = read_bulk(counts.set_axis([pattern.format(number) for number in range(16)]))
    with pytest.raises(InputError, match=message):
        match_inputs(bulk, read_reference(counts))


def test_transcripts_are_summed_where_the_file_names_their_genes(counts, assert_same):
    halves = pd.concat([counts / 2] * 2).rename_axis("gene_id").reset_index()
    assert_same(read_bulk(halves.set_axis([f"ENST{number:011}" for number in range(32)])).values, counts)
