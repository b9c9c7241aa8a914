"""The chapter on differential expression writes the user's own genes, or nothing."""

import subprocess
import sys

import pandas as pd
import pytest

import deconbook as db


@pytest.fixture
def run_chapter(tmp_path):
    demo = db.load_study("demo")
    cohort = demo.cohorts["case-control"]
    cohort.bulk.values.to_csv(tmp_path / "bulk.tsv", sep="\t")
    cohort.samples.rename(columns={"diagnosis": "condition"}).to_csv(tmp_path / "samples.tsv", sep="\t")
    demo.reference.signature().to_csv(tmp_path / "signature.tsv", sep="\t")
    (tmp_path / "study.toml").write_text('bulk = "bulk.tsv"\nsamples = "samples.tsv"\nreference = "signature.tsv"\n')

    def run(*parameters):
        command = [sys.executable, "-m", "deconbook", "chapter", "composition_de", "--out", "out"]
        command += ["-p", "study", "study.toml", "-p", "results_file", "genes.tsv", *parameters]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_results_are_the_users_own_or_refused(run_chapter, tmp_path):
    refused = run_chapter()
    assert refused.returncode and "column 'diagnosis'" in refused.stderr
    assert not (tmp_path / "genes.tsv").exists()
    assert run_chapter("-p", "group", "condition").returncode == 0
    genes = pd.read_csv(tmp_path / "genes.tsv", sep="\t", index_col="gene")
    changed = db.load_study("demo").cohorts["case-control"].changed_genes.index
    false_share = {
        column: 1 - genes.index[genes[column] < 0.05].isin(changed).mean() for column in ("fdr", "fdr_unadjusted")
    }
    assert false_share["fdr"] < 0.1 < 0.15 < false_share["fdr_unadjusted"]
