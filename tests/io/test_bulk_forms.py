"""Every way of saving a bulk table gives the same table."""

import gzip
from compression import zstd
from zipfile import ZipFile

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from deconbook.io import text as text_module
from deconbook.io.bulk import read_bulk


def tsv(table, **options):
    return table.to_csv(sep="\t", **options)


def feature_counts(table, separator="\t"):
    positions = {"Chr": "1;1", "Start": "10;50", "End": "20;90", "Strand": "+;+", "Length": range(1000, 1016)}
    body = pd.DataFrame(positions, table.index).join(table).rename_axis("Geneid").to_csv(sep=separator)
    return '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "genes.gtf" "-o" "out"\n' + body


def described(table, ids, name, values):
    return table.rename_axis(ids).assign(**{name: values})[[name, *table.columns]]


def grouped(table, mark):
    return table.map(lambda value: f"{value:,.2f}".translate(str.maketrans(",.", mark)))


FORMS = {
    "tsv": tsv,
    "csv": lambda t: t.to_csv(),
    "quoted": lambda t: t.to_csv(quoting=1),
    "spaces": lambda t: t.to_csv(sep=" ", quoting=2),
    "padded": lambda t: t.to_csv().replace(",", " , "),
    "decimal commas": lambda t: t.astype(float).to_csv(sep=";", decimal=","),
    "thousands": lambda t: grouped(t, ",.").to_csv(),
    "thousands with points": lambda t: grouped(t, ".,").to_csv(sep=";"),
    "thousands with spaces": lambda t: grouped(t, "\u202f,").to_csv(sep=";"),
    "exponents": lambda t: tsv(t.astype(float), float_format="%.8E"),
    "transposed": lambda t: tsv(t.T),
    "short header": lambda t: tsv(t, index_label=False),
    "short header through a spreadsheet": lambda t: t.to_csv(index_label=False).replace("NA\n", "NA,\n", 1),
    "empty corner": lambda t: t.rename_axis(None).to_csv(),
    "row numbers": lambda t: t.reset_index().to_csv(),
    "ids last": lambda t: (
        t.assign(gene=t.index).set_axis([*"abcd", "gene"], axis=1).to_csv(index=False, header=[*t, "gene"])
    ),
    "title": lambda t: "Counts, batch 2; final\n\n" + tsv(t),
    "padded title": lambda t: "Counts,,,,\nExported,2024,,,\n,,,,\n" + t.to_csv(),
    "row of groups": lambda t: ",case,case,control,control\n" + t.to_csv(),
    "comments": lambda t: "# one\n# two\tthree\n" + tsv(t) + "# end\n",
    "commented header": lambda t: "#" + tsv(t),
    "empty rows": lambda t: t.to_csv().replace("\nMBP", "\n\n,,,,\nMBP") + "\n\n",
    "empty columns": lambda t: t.to_csv().replace("\n", ",,\n"),
    "empty first column": lambda t: "".join("," + line for line in t.to_csv().splitlines(True)),
    "header again": lambda t: tsv(t[:8]) + tsv(t[8:]),
    "footnote": lambda t: tsv(t) + "Exported on Monday\n",
    "mark and CRLF": lambda t: "\ufeff" + t.to_csv(lineterminator="\r\n"),
    "code fence": lambda t: "```csv\n" + t.to_csv() + "```\n",
    "line break in the header": lambda t: t.to_csv().replace("a b/c", '"a\nb/c"'),
    "DESeq2's results": lambda t: t.assign(baseMean=t.mean(axis=1), log2FoldChange=-0.5, padj=np.nan).to_csv(),
    "GCT with numbers on genes": lambda t: "#1.3\n16\t4\t1\t0\n" + tsv(described(t, "id", "rank", range(16))),
    "invisible differences": lambda t: tsv(t).replace("ë", "e\u0308").replace("a b", "a\xa0b"),
    "GEO series matrix": lambda t: "!Sample_title\ta\tb\tc\td\n" + tsv(t) + "!series_matrix_table_end\n",
    "separator hint": lambda t: "sep=;\n" + t.to_csv(sep=";"),
    "totals": lambda t: pd.concat([t, t.sum().to_frame("Total").T]).assign(Total=lambda t: t.sum(axis=1)).to_csv(),
    "featureCounts": feature_counts,
    "featureCounts as csv": lambda t: feature_counts(t, ","),
    "nf-core": lambda t: tsv(described(t, "gene_id", "gene_name", t.index)),
    "HTSeq": lambda t: tsv(t) + "__no_feature\t9\t9\t9\t9\n__alignment_not_unique\t9\t9\t9\t9\n",
    "STAR": lambda t: tsv(t).replace("GFAP", "N_unmapped\t9\t9\t9\t9\nN_noFeature\t9\t9\t9\t9\nGFAP"),
    "GCT": lambda t: "#1.2\n16\t4\n" + tsv(described(t, "Name", "Description", "na")),
    "GCT 1.3": lambda t: (
        "#1.3\n16\t4\t1\t1\n" + tsv(described(t, "id", "kind", "coding")).replace("GFAP", "age\tna\t1\t2\t3\t4\nGFAP")
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(form, counts, saved, assert_same):
    bulk = read_bulk(saved(FORMS[form](counts)))
    assert_same(bulk.values, counts)
    assert bulk.units == "counts"


def test_compressed_and_spreadsheet(counts, saved, tmp_path, assert_same):
    assert_same(read_bulk(saved(gzip.compress(tsv(counts).encode()), "a.tsv.gz")).values, counts)
    assert_same(read_bulk(saved(zstd.compress(tsv(counts).encode()), "a.tsv.zst")).values, counts)
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["this file"]}).to_excel(book, sheet_name="Notes")
        counts.to_excel(book, sheet_name="Counts", startrow=2)
    bulk = read_bulk(tmp_path / "a.xlsx")
    assert_same(bulk.values, counts)
    assert "'Counts'" in bulk.notes[0]


def test_a_spreadsheet_that_records_a_wrong_size(counts, tmp_path, assert_same):
    counts.to_excel(tmp_path / "a.xlsx")
    with ZipFile(tmp_path / "a.xlsx") as sound, ZipFile(tmp_path / "b.xlsx", "w") as wrong:
        for part in sound.namelist():
            wrong.writestr(part, sound.read(part).replace(b'ref="A1:E17"', b'ref="A1:C5"'))
    assert_same(read_bulk(tmp_path / "b.xlsx").values, counts)


def test_objects_in_memory_are_read_and_left_alone(counts, tmp_path, assert_same):
    data = anndata.AnnData(np.log1p(counts.T), layers={"counts": sparse.csc_matrix(counts.T)})
    data.write_h5ad(tmp_path / "bulk.h5ad")
    halves = pd.concat([counts / 2, counts / 2])
    for source in (counts, counts.T, counts.reset_index(), counts.astype(str), halves, data, tmp_path / "bulk.h5ad"):
        assert_same(read_bulk(source).values, counts)
    assert_same(halves[:16], counts / 2)


def test_feature_counts_gives_lengths(counts, saved):
    assert read_bulk(saved(feature_counts(counts))).gene_lengths["MBP"] == 1002


@pytest.mark.parametrize("corner", ["gene", "", False])
def test_samples_named_by_numbers(corner, counts, saved, assert_same):
    counts.columns = ["01", "2", "3.10", "1e3"]
    assert_same(read_bulk(saved("A title\n" + tsv(counts, index_label=corner))).values, counts)


def test_files_of_one_sample(counts, saved, assert_same):
    reads = counts["007"]
    star = pd.DataFrame({"both": reads + 1, "forward": 1, "reverse": reads})
    summary = "".join(f"N_{name}\t1\t1\t1\n" for name in ("unmapped", "multimapping", "noFeature", "ambiguous"))
    salmon = pd.DataFrame({"Length": 900, "EffectiveLength": 800, "TPM": 1.5, "NumReads": reads}).rename_axis("Name")
    for text in (tsv(reads, header=False), summary + tsv(star, header=False), tsv(salmon), tsv(reads.rename("s1"))):
        assert_same(read_bulk(saved(text, "s1.tab")).values, reads.to_frame("s1"))


def test_unknown_ids_are_oriented_by_their_totals(sim7, saved, assert_same):
    assert_same(read_bulk(saved(tsv(sim7.bulk.values.T))).values, sim7.bulk.values)


def test_marks_that_first_appear_in_a_late_block(counts, saved, monkeypatch, assert_same):
    monkeypatch.setattr(text_module, "_BLOCK_CHARACTERS", 20)
    monkeypatch.setattr(text_module, "_HEAD", 6)
    text = counts.astype(str)
    text.iloc[-1] += ",5"
    assert_same(read_bulk(saved(text.to_csv(sep=";"))).values, counts + 0.5 * (counts.index == "GAD1")[:, None])


@pytest.mark.parametrize(("separator", "group"), [("\t", ","), (";", "."), (",", ",")])
def test_grouped_whole_numbers_are_not_taken_for_decimals(separator, group, sim7, saved, assert_same):
    values = sim7.bulk.values[:100]
    text = values.map(lambda value: f"{value:,.0f}".replace(",", group)).to_csv(sep=separator)
    assert_same(read_bulk(saved(text)).values, values)


@given(
    st.lists(st.text("aZé09 /,;\"'<$={-.", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=4, unique=True)
)
def test_any_sample_names_survive(tmp_path_factory, names):
    table = pd.DataFrame(100, pd.Index(["GFAP", "MBP", "AQP4", "GAD1", "PLP1"], name="gene"), names)
    path = tmp_path_factory.mktemp("names") / "bulk.csv"
    table.to_csv(path)
    assert read_bulk(path).samples.tolist() == names


def test_repeats_are_summed_and_dates_named(counts):
    counts.index = [
        "1-Mar",
        "2-Sep",
        "2024-03-02 00:00:00",
        "AC012494.1",
        "AC012494.2",
        "MBP",
        "MBP",
        *counts.index[7:],
    ]
    bulk = read_bulk(counts)
    assert len(bulk.genes) == 15
    assert bulk.values.loc["MBP"].tolist() == counts.loc["MBP"].sum().tolist()
    assert any("3 ids" in note and "'2-Sep'" in note for note in bulk.notes)
    assert any(note.startswith("Summed 1 ") for note in bulk.notes)
