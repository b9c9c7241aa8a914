"""Fixtures for all tests. Those that need third-party data skip when it is not at hand."""

import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

import deconbook as db

# Tests run side by side, and the kernels that they start inherit this.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def fixtures():
    return Path(__file__).parent / "fixtures"


@pytest.fixture(scope="session")
def beside_data():
    """Find a folder beside $DECONBOOK_DATA, such as the R programs' outputs on real data."""

    def find(name):
        data = os.environ.get("DECONBOOK_DATA")
        if not data or not (Path(data).resolve().parent / name).is_dir():
            pytest.skip(f"no folder {name} beside $DECONBOOK_DATA")
        return Path(data).resolve().parent / name

    return find


class Case:
    """A bulk table, a reference, and the R programs' outputs on them."""

    def __init__(self, folder):
        self.folder = folder
        self.bulk = db.read_bulk(folder / "bulk.tsv.gz")
        self.reference = db.read_reference(folder / "reference.h5ad", cell_type="cell_type", donor="donor")

    def table(self, name, index_col=0):
        (path,) = self.folder.glob(f"{name}.tsv*")
        return pd.read_csv(path, sep="\t", index_col=index_col)

    def markers(self, gene_set):
        return "full" if gene_set == "full" else self.table("top25/markers", index_col=None)


@pytest.fixture(scope="session")
def sim7(fixtures):
    return Case(fixtures / "sim7")


@pytest.fixture(scope="session")
def cortex(beside_data):
    return Case(beside_data("parity") / "cortex")


@pytest.fixture(params=["sim7", "cortex"])
def case(request):
    return request.getfixturevalue(request.param)
