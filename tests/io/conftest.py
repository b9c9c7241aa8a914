"""Small simulated inputs for the readers' tests."""

import numpy as np
import pandas as pd
import pytest

from deconbook.io.genes import annotate

SYMBOLS = "GFAP AQP4 MBP PLP1 SNAP25 RBFOX3 HLA-DRA CX3CR1 PDGFRA CLDN5 MT-CO1 ACTB SEPTIN4 NKX2-2 C1orf43 GAD1"


@pytest.fixture
def counts():
    values = np.random.default_rng(0).poisson(np.geomspace(3, 90_000, 16)[:, None], (16, 4))
    return pd.DataFrame(values, pd.Index(SYMBOLS.split(), name="gene"), ["007", "a b/c", "Zoë", "NA"])


@pytest.fixture
def ensembl(counts):
    return pd.Index(annotate(counts.index)["ensembl"].tolist(), name="gene")


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.txt"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return save


@pytest.fixture(scope="session")
def assert_same():
    def check(found, expected, rtol=1e-12):
        assert found.index.tolist() == expected.index.tolist()
        assert found.columns.tolist() == expected.columns.tolist()
        np.testing.assert_allclose(found.to_numpy(float), expected.to_numpy(float), rtol=rtol)

    return check
