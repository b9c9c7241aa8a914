"""ComBat against sva's."""

import numpy as np

from deconbook.stats.combat import combat


def test_combat_equals_sva(fixtures):
    values, theirs = (np.loadtxt(fixtures / "combat" / f"{name}.tsv") for name in ("input", "adjusted"))
    assert np.allclose(np.hstack(combat([values[:, :4], values[:, 4:]])), theirs, atol=1e-4)
