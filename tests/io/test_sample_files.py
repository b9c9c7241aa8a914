"""A pipeline's files, one for each sample, give the table that they were made from."""

import gzip
import tarfile
from zipfile import ZipFile

import pandas as pd
import pytest

from deconbook.core.errors import InputError
from deconbook.core.outputs import staged
from deconbook.io.bulk import read_bulk

STAR_SUMMARY = "".join(f"N_{name}\t9\t999999\t9\n" for name in ("unmapped", "multimapping", "noFeature", "ambiguous"))


def tsv(ids, header=True, **columns):
    return pd.DataFrame(columns).rename_axis(ids).to_csv(sep="\t", header=header)


PIPELINES = {
    "{}.htseq.counts": lambda x: tsv("", False, x=x) + "__no_feature\t90\n",
    "{}_counts.txt.gz": lambda x: tsv("gene", count=x),
    "{}ReadsPerGene.out.tab": lambda x: STAR_SUMMARY + tsv("", False, both=x + 1, forward=1, reverse=x),
    "{}/ReadsPerGene.out.tab": lambda x: STAR_SUMMARY + tsv("", False, both=x, forward=x // 2, reverse=x // 2),
    "{}.genes.results": lambda x: tsv("gene_id", tx="a,b", length=9.5, expected_count=x, TPM=1500.0, FPKM=2.5),
    "{}/salmon/quant.genes.sf": lambda x: tsv("Name", Length=900, EffectiveLength=800.5, TPM=1500.0, NumReads=x),
    "{}/abundance.tsv": lambda x: tsv("target_id", length=900, eff_length=800.5, est_counts=x, tpm=1500.0),
    "{}.tsv": lambda x: tsv("gene_id", unstranded=x, stranded_first=x // 2, stranded_second=x // 2, tpm_unstranded=1.5),
    "{}.featureCounts.txt": lambda x: "# Program\n" + tsv("Geneid", Chr="1;1", Length=900, **{f"a/{x.name}.bam": x}),
}


@pytest.fixture
def table(counts):
    return counts.set_axis(["007", "Br1.2", "Br1.3", "NA"], axis=1)


def write(folder, table, pattern):
    paths = [folder / pattern.format(sample) for sample in table]
    for path, sample in zip(paths, table, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        with (gzip.open if path.suffix == ".gz" else open)(path, "wt") as file:
            file.write(PIPELINES[pattern](table[sample]))
        path.with_name(f"{path.name}.summary").write_text("Status\ta.bam\nAssigned\t5\n")
    (folder / "README.txt").write_text("Counts")
    return paths


@pytest.mark.parametrize("pattern", PIPELINES)
def test_pipelines(pattern, table, tmp_path, assert_same):
    paths = write(tmp_path, table, pattern)
    assert_same(read_bulk(tmp_path).values, table)
    assert_same(read_bulk(paths[::-2]).values, table.iloc[:, ::-2])


def test_one_file_is_named_by_its_folder_and_gives_the_declared_units(table, tmp_path):
    path = write(tmp_path, table, "{}/abundance.tsv")[0]
    assert read_bulk(path).samples.tolist() == ["007"]
    assert (read_bulk(path, units="tpm").values == 1500).all(axis=None)


def test_tables_are_joined_by_gene(table, saved, assert_same):
    parts = [saved(table.iloc[:, :2].to_csv(), "a.csv"), saved(table.iloc[::-1, 2:].to_csv(), "b.csv")]
    assert_same(read_bulk(parts).values, table)
    with pytest.raises(InputError, match="more than one sample named '007'"):
        read_bulk([*parts, parts[0]])


def test_other_tables_in_the_folder_are_not_taken_for_samples(table, saved, tmp_path, assert_same):
    write(tmp_path, table, "{}.htseq.counts")
    with staged(tmp_path / "results") as stage:
        table.to_csv(stage / "proportions.csv")
    assert_same(read_bulk(tmp_path).values, table)
    saved(table.add_prefix("type ").to_csv() + "__no_feature,1,1,1,1\n", "signature.csv")
    with pytest.raises(InputError, match="'signature.csv' beside files of one sample"):
        read_bulk(tmp_path)


def test_a_file_that_is_cut_short_is_named(table, tmp_path):
    path = write(tmp_path, table, "{}/abundance.tsv")[2]
    path.write_text("".join(path.read_text().splitlines(True)[:-1]))
    with pytest.raises(InputError, match="Br1.3.*15 rows.*'GAD1'"):
        read_bulk(tmp_path)


def test_archives(table, saved, tmp_path, assert_same):
    path = saved(table.to_csv())
    with ZipFile(tmp_path / "a.zip", "w") as zipped, tarfile.open(tmp_path / "a.tar.gz", "w:gz") as tarred:
        zipped.write(path, "data/bulk.csv")
        zipped.writestr("__MACOSX/data/._bulk.csv", "")
        tarred.add(path, "bulk.csv")
    for name in ("a.zip", "a.tar.gz"):
        assert_same(read_bulk(tmp_path / name).values, table)
    with ZipFile(tmp_path / "a.zip", "a") as zipped:
        zipped.write(path, "other.csv")
    with pytest.raises(InputError, match="'other.csv'.*Unpack"):
        read_bulk(tmp_path / "a.zip")


def test_logs_and_sample_sheets_are_passed_over(table, saved, tmp_path, assert_same):
    write(tmp_path, table, "{}.htseq.counts")
    saved("100000 GFF lines processed.\n200000 GFF lines processed.\n", "007.err.txt")
    saved("sample,age\n007,50\nBr1.2,60\n", "samples.csv")
    bulk = read_bulk(tmp_path)
    assert_same(bulk.values, table)
    assert f"Passed over other files in {tmp_path.name}: 'README.txt', 'samples.csv'." in bulk.notes


@pytest.mark.parametrize("left", ["Br1.20/cmd_info.json", "Br1.20/quant.sf", "Br1.20_Log.final.out", "Br1.20.txt"])
def test_a_sample_without_its_file_is_named(left, table, saved, tmp_path):
    write(tmp_path, table, "{}/salmon/quant.genes.sf")
    (tmp_path / left).parent.mkdir(exist_ok=True)
    saved(tsv("", False, x=table["007"]), left)
    with pytest.raises(InputError, match=f"'{left}', but those samples have no file like 'quant.genes.sf'"):
        read_bulk(tmp_path)
