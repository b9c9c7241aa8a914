import numpy as np
import pandas as pd
import pytest

import deconbook as db


@pytest.fixture(scope="session")
def three_types():
    """Counts mixed over a wide range from three types with 100 markers each; the signature; the shares of RNA."""
    generator = np.random.default_rng(0)
    specificity = np.vstack([np.repeat(np.eye(3), 100, axis=0) + 0.002, generator.lognormal(0, 0.1, (300, 3))])
    signature = pd.DataFrame(specificity * generator.lognormal(0, 0.5, (600, 1)), columns=list("ABC")).rename(index=str)
    signature /= signature.sum()
    truth = pd.DataFrame(generator.dirichlet([2, 2, 2], 30), columns=signature.columns).rename(index=str)
    means = (signature @ truth.T) * generator.uniform(1e6, 3e6, 30) * generator.lognormal(0, 0.05, (600, 30))
    return db.Bulk(means.round()), db.Reference.from_signature(signature), truth
