"""Units are told or refused, and a bad table gets a message that names the cause."""

import gzip

import numpy as np
import pytest

from deconbook.core.errors import InputError
from deconbook.io.bulk import read_bulk
from deconbook.io.limits import LIMITS

TRANSFORMS = {
    "log2": np.log2,
    "ln": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2p1": lambda x: np.log2(x + 1),
    "log10p1": lambda x: np.log10(x + 1),
}


@pytest.mark.parametrize("units", TRANSFORMS)
def test_logarithms_are_refused_until_declared(units, counts, assert_same):
    logged = TRANSFORMS[units](counts + 1)
    for wrong in (None, "tpm", "counts"):
        with pytest.raises(InputError, match="log-transformed.*--units log2"):
            read_bulk(logged, units=wrong)
    bulk = read_bulk(logged, units=units)
    assert_same(bulk.values, counts + 1)
    assert bulk.units == "counts"


def test_centred_and_rounded_logarithms_are_refused(sim7):
    logged = np.log2(sim7.bulk.values + 1)
    for table in (logged - 8, logged.round()):
        with pytest.raises(InputError, match="log-transformed"):
            read_bulk(table)


def test_small_linear_values(counts, assert_same):
    assert read_bulk(counts / counts.sum()).units == read_bulk(100 * counts / counts.sum()).units == "linear"
    assert_same(read_bulk(counts / 9000, units="linear").values, counts / 9000)


def test_units_are_inferred_only_where_certain(counts, saved):
    million = (1e6 * counts / counts.sum()).to_csv()
    assert read_bulk(saved(million, "gene_tpm.csv")).units == "tpm"
    assert read_bulk(saved(million, "genes.csv")).units == "linear"
    assert read_bulk(saved(counts.to_csv(), "before_tpm.csv")).units == "counts"
    assert read_bulk(read_bulk(counts / 7), units="FPKM").units == "rpkm"
    assert read_bulk(counts * 50 + 0.25 * (counts % 2)).units == "counts"


def test_cpm_is_told_from_tpm_by_its_steps(sim7):
    counts = sim7.bulk.values
    per_length = counts.div(np.random.default_rng(0).uniform(500, 9000, len(counts)), axis=0)
    assert read_bulk(1e6 * counts / counts.sum()).units == "cpm"
    for decimals in (1, 2, 9):
        assert read_bulk((1e6 * per_length / per_length.sum()).round(decimals)).units == "linear"


@pytest.mark.parametrize(
    ("units", "message"),
    [("log2", "too large for a logarithm"), ("tmp", "Unknown unit 'tmp'"), ("umi", "Unknown unit")],
)
def test_wrong_units(units, message, counts):
    with pytest.raises(InputError, match=message):
        read_bulk(counts, units=units)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("gene,a,b\n", "no column of numbers"),
        ('!Series_title\tx\n"ID_REF"\tGSM1\tGSM2\n!series_matrix_table_end\n', "supplementary files"),
        ("gene,a,b\nGFAP,50,60\nMBP,NA,70\nAQP4,50,60\n", "missing.*gene 'MBP' in sample 'a'"),
        ("gene,a,b\nGFAP,50,60\nMBP,,70\nAQP4,50,60\n", "missing.*gene 'MBP' in sample 'a'"),
        ("gene,a,b\nGFAP,NA,NA\nMBP,50,70\nAQP4,50,60\n", "missing.*gene 'GFAP' in sample 'a'"),
        ("gene,a,b\nGFAP,50,NA\nMBP,50,NA\nAQP4,50,NA\n", "missing.*sample 'b'"),
        ("gene,a,b\nGFAP,50,60\nMBP,5o,70\nAQP4,50,60\n", "is '5o', not a number"),
        ("gene,a,b\nGFAP,50,60\nMBP,50,inf\n", "gene 'MBP' in sample 'b'"),
        ("gene,a,b\nGFAP,50,60\nMBP,-5,70\n", "negative values: 1 in all, the first for gene 'MBP' in sample 'a'"),
        ("gene,a,b\nGFAP,50,0\nMBP,50,0\n", "sample 'b' is empty"),
        ("gene,a,a\nGFAP,50,60\nMBP,50,60\n", "more than one sample named 'a'"),
        ("gene,a,,c\nGFAP,50,60,70\nMBP,50,60,70\n", "sample number 2 has no name"),
        ("gene,a,b\nGFAP,50,60,70\nMBP,50,60,70\n", "header has 3 fields, and the rows have 4"),
        ("gene,a,b\nGFAP,50,60\nAQP4,50,60\nPLP1,50,60\nMBP,50", "row 'MBP' has 2 fields"),
        ("a,b\n50.5,60\n70,60\n", "should start with a column of ids"),
        ("G01,#DIV/0!\nG02,60\nG03,70\n", "'#DIV/0!', not a number"),
        ("GFAP,50,60\nMBP,50,60\n", "no header"),
        ("gene\ta\tb\nGFAP\t1,234\t60\nMBP\t50\t60\n", "'1,234' could be a decimal or a number of thousands"),
        ("gene,é,b\nGFAP,50,60\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_faults_are_named(text, message, saved):
    with pytest.raises(InputError, match=message) as error:
        read_bulk(saved(text))
    assert "table.txt" in str(error.value)


@pytest.mark.parametrize("name", ["a.tsv.gz", "a.xlsx", "a.h5ad", "a.rds", "a.xls"])
def test_damaged_files(name, counts, saved):
    with pytest.raises(InputError, match=name):
        read_bulk(saved(gzip.compress(counts.to_csv().encode())[:-20], name))


def test_missing_file():
    with pytest.raises(InputError, match="no file 'nowhere.tsv'"):
        read_bulk("nowhere.tsv")


@pytest.mark.parametrize(
    "limit", ["genes", "samples", "values held in memory", "bytes of text", "characters in a line"]
)
def test_limits(limit, counts, saved, monkeypatch):
    monkeypatch.setitem(LIMITS, limit, 3)
    with pytest.raises(InputError, match=f"{limit}, and the limit is 3"):
        read_bulk(saved(counts.to_csv()))
