import pandas as pd
import pytest

import deconbook as db
from deconbook.benchmark.grid import run_grid, some_samples
from deconbook.benchmark.truth import Truth


def test_each_run_equals_a_direct_call(sim7):
    sets = ["mean-ratio-top5", "full"]
    grid = run_grid(sim7.bulk, sim7.reference, ["bisque", "music"], sets, fractions="native")
    assert len(grid.estimates) == 4
    for (method, gene_set), estimate in grid.by("method", "gene_set").items():
        direct = db.deconvolve(sim7.bulk, sim7.reference, method=method, markers=gene_set, fractions="native")
        pd.testing.assert_frame_equal(estimate.proportions, direct.proportions)
    assert grid.sizes.loc[("music", "mean-ratio-top5"), "genes"] == 5 * len(sim7.reference.cell_types)
    with pytest.raises(ValueError, match="tell the runs apart"):
        grid.by("method")


def test_what_cannot_run_is_recorded_with_its_reason(sim7):
    references = {"cells": sim7.reference, "table": db.Reference.from_signature(sim7.reference.signature())}
    grid = run_grid(sim7.bulk, references, ["bisque", "hspe"], ["full", "1vall-top5"])
    reasons = grid.skipped.set_index(["method", "gene_set", "reference"])["reason"]
    assert len(grid.estimates) + len(reasons) == 8
    assert "Bisque needs single cells" in reasons["bisque", "full", "table"]
    assert ("hspe", "1vall-top5", "table") in reasons
    assert ("hspe", "full", "table") in grid.estimates


@pytest.mark.parametrize(("method", "gene_set"), [("musik", "full"), ("music", "top25")])
def test_a_misspelt_name_is_an_error_and_no_skip(sim7, method, gene_set):
    with pytest.raises(db.InputError, match="Unknown"):
        run_grid(sim7.bulk, sim7.reference, [method], [gene_set])


def test_samples_with_a_truth_are_taken_first(sim7):
    truth = Truth(sim7.table("truth").loc[sim7.bulk.samples[-3:]])
    assert some_samples(sim7.bulk, 3, truth).samples.equals(sim7.bulk.samples[-3:])
    assert some_samples(sim7.bulk, 0, truth).samples.equals(sim7.bulk.samples)
