"""Fixtures for all tests. Those that need third-party data skip when it is not at hand."""

import logging
import os
import re
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

import deconbook as db
from deconbook.studies.downloads import cache_folder, fetch_file, is_cached
from deconbook.studies.public.files import registered

# Tests run side by side, and the kernels that they start inherit this.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--expect-skips", metavar="REGEX", help="fail any test that is skipped for a reason that does not match"
    )


def fail_if_unexpected(report, config):
    expected = config.getoption("--expect-skips")
    if expected and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[-1]
        if not re.search(expected, reason):
            report.outcome = "failed"
            report.longrepr = f"This skip is not expected here. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return fail_if_unexpected((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return fail_if_unexpected((yield), collector.config)


@pytest.fixture(autouse=True)
def library_logging():
    """Undo what the command line does to the package's logger."""
    yield
    logger = logging.getLogger("deconbook")
    logger.handlers = []
    logger.propagate = True
    logger.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def fixtures():
    return Path(__file__).parent / "fixtures"


@pytest.fixture(scope="session")
def beside_data():
    """Find a folder that nobody can download, such as the R programs' outputs on real data. ``data`` is the cache."""

    def find(name):
        if name == "data":
            if not db.load_study("public").at_hand():
                pytest.skip("the public files are not at hand: deconbook fetch public")
            return cache_folder()
        if not (cache_folder().parent / name).is_dir():
            pytest.skip(f"no folder {name} beside $DECONBOOK_DATA")
        return cache_folder().parent / name

    return find


@pytest.fixture(scope="session")
def downloaded():
    """Find one registered file by the end of its name, without downloading it."""

    def find(ending):
        if not is_cached(registered(ending)):
            pytest.skip(f"{ending} is not at hand")
        return fetch_file(registered(ending))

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
