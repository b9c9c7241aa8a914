import pandas as pd
import pytest

from deconbook.benchmark.consistency import (
    library_gap,
    pairwise_agreement,
)
from deconbook.core.errors import NotApplicableError

TABLE = pd.DataFrame({"Excit": [0.3, 0.5, 0.4, 0.1], "Inhib": 0.1, "Oligo": [0.6, 0.4, 0.5, 0.8]}, list("wxyz"))
SAMPLES = pd.DataFrame(
    {
        "block": ["b1", "b1", "b1", "b2"],
        "library_type": ["polyA", "RiboZeroGold", "polyA", "polyA"],
    },
    TABLE.index,
)


def test_agreement_is_symmetric_and_passes_over_gaps():
    other = TABLE.assign(Inhib=[0.2, 0.1, 0.3, 0.1]).mask(TABLE == 0.8)
    pooled, within = (pairwise_agreement({"a": TABLE, "b": other}, measure) for measure in ("pearson", "within"))
    expected = pd.Series(TABLE.to_numpy().ravel()).corr(pd.Series(other.to_numpy().ravel()))
    assert [pooled.loc["a", "b"], pooled.loc["b", "a"]] == pytest.approx([expected] * 2)
    assert [within.loc["a", "b"], within.loc["b", "a"]] == pytest.approx([2 / 3] * 2)


def test_the_library_gap_is_the_share_that_changes_type_within_blocks():
    # In b1, polyA averages 0.35 Excit against 0.5. b2 has one library type, and does not count.
    assert library_gap(TABLE, SAMPLES) == pytest.approx(0.15)
    moved_to_opc = TABLE.assign(Oligo=0.0, OPC=0.0)
    moved_to_opc.loc[["w", "y"], "Oligo"] = TABLE["Oligo"]
    moved_to_opc.loc[["x", "z"], "OPC"] = TABLE["Oligo"]
    assert library_gap(moved_to_opc, SAMPLES) == pytest.approx(0.15)


def test_the_library_gap_needs_a_block_with_both_library_types():
    with pytest.raises(NotApplicableError, match="No block has both"):
        library_gap(TABLE, SAMPLES.assign(library_type="polyA"))
