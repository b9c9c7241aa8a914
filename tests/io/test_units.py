"""Units are told from the content, and asked for where they cannot be told and would change the answer."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from deconbook.core.errors import ChoiceError, InputError
from deconbook.core.reference import Reference
from deconbook.io.bulk import read_bulk
from deconbook.io.genes import _table
from deconbook.io.matching import match_inputs


@pytest.fixture(scope="module")
def lengths():
    """Simulated exonic lengths, which follow the real spans of 3,000 genes."""
    genes = _table().query("biotype == 'protein-coding' and span != '' and ensembl != ''").drop_duplicates("ensembl")
    return 100 * genes.set_index("ensembl")["span"][:3000].astype(float) ** 0.3


@pytest.fixture(scope="module")
def reads(lengths):
    """Estimated counts, none of them whole."""
    rng = np.random.default_rng(0)
    levels = rng.lognormal(0, 1.5, len(lengths)) * lengths**0.5
    table = pd.DataFrame(np.outer(levels, [20, 30, 45]) * rng.lognormal(0, 0.2, (len(levels), 3)), lengths.index)
    return table.set_axis(list("abc"), axis=1)


def per_million(table):
    return 1e6 * table / table.sum()


@pytest.mark.parametrize("name", ["a.csv", "gene_tpm.csv", "fpkm.csv", "counts.csv"])
def test_a_files_name_never_overrules_its_content(name, reads, lengths, saved):
    rates = reads.div(lengths, axis=0)
    tables = {
        "counts": reads,
        "tpm": per_million(rates),
        "rpkm": 1e9 * rates / reads.sum(),
        "cpm": per_million((reads / 20).round()),
    }
    for units, table in tables.items():
        assert read_bulk(saved(table.to_csv(), name)).units == units


def test_the_names_of_columns_count(reads):
    assert read_bulk((reads / 1000).add_suffix("_counts")).units == "counts"
    assert read_bulk((reads / 1000).add_prefix("FPKM.")).units == "rpkm"
    assert read_bulk(per_million(reads).add_suffix("_counts")).units == "linear"


def test_units_are_asked_for_only_where_they_would_change_the_answer(reads, lengths):
    signature = Reference.from_signature(reads, units="rpkm")
    with_lengths = replace(signature, gene_lengths=lengths)
    bulk = read_bulk(per_million(reads))
    for harmless in (signature, replace(with_lengths, units="umi")):
        assert match_inputs(bulk, harmless)[1] is harmless
    with pytest.raises(ChoiceError, match="--units") as error:
        match_inputs(bulk, with_lengths)
    assert error.value.option == "--units"
    for units in error.value.choices:
        rescaled = match_inputs(read_bulk(bulk, units=units), with_lengths)[1] is not with_lengths
        assert rescaled == (units in ("counts", "cpm"))


def test_the_units_under_a_logarithm_can_be_declared(reads):
    logged = np.log2(per_million(reads) + 1)
    assert "log2p1:cpm" in read_bulk(logged, units="log2p1").unit_choices
    bulk = read_bulk(logged, units="log2p1:cpm")
    assert bulk.units == "cpm"
    np.testing.assert_allclose(bulk.values, per_million(reads))


def test_a_signature_in_rpkm_is_rescaled_by_its_own_lengths(reads, lengths):
    signature = replace(Reference.from_signature(reads.div(lengths, axis=0), units="rpkm"), gene_lengths=lengths)
    _, rescaled = match_inputs(read_bulk(reads.assign(Length=2000)), signature)
    np.testing.assert_allclose(rescaled.profiles, per_million(reads))


def test_a_microarray_is_linear(lengths):
    logs = 5 + np.random.default_rng(0).exponential(2, (len(lengths), 1)).clip(max=10) + [0.01, 0.02, 0.03]
    bulk = read_bulk(pd.DataFrame(2 ** (logs + 1), lengths.index, list("abc")))
    assert (bulk.units, bulk.unit_choices) == ("linear", ())


def test_rescaled_logarithms_are_not_shares(reads):
    logged = np.log2(reads + 1)
    with pytest.raises(InputError, match="log-transformed and rescaled"):
        read_bulk(logged / logged.max())


def test_coverage_sums_are_named(reads):
    assert "recount3" in read_bulk((reads * 1000).round()).notes[-1]


def test_real_counts_and_their_tpm(cortex, downloaded):
    from deconbook.studies.public.files import gene_lengths

    downloaded("exonicLength.rda")
    counts = cortex.bulk.values.iloc[:, :4]
    estimated = counts * np.random.default_rng(0).uniform(0.9, 1.1, counts.shape)
    assert read_bulk(estimated).units == "counts"
    assert read_bulk(per_million(estimated.div(gene_lengths(counts.index), axis=0).dropna())).units == "tpm"


@pytest.mark.parametrize("name", ["a.csv", "gene_tpm.csv", "fpkm.csv"])
def test_shallow_estimated_counts_do_not_take_their_files_units(name, reads, saved):
    assert read_bulk(saved((reads / 100).to_csv(), name)).unit_choices
