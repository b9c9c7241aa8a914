"""Saved summaries open, whole, in every later release."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.core.kernels import TYPE_SUMS
from deconbook.io.summary_file import write_summary


def small_reference():
    labels = pd.DataFrame({"cell_type": ["é/b", "NA", "é/b", "NA", "NA"], "donor": ["007", "007", "8", "8", "8"]})
    reference = db.Reference.from_cells(np.arange(15.0).reshape(5, 3) % 4, ["g1", "g2", "g3"], labels)
    extras = {"gene_lengths": pd.Series({"g1": 900.0}), "other_ids": pd.Series({"g2": "MBP"})}
    return replace(reference, notes=("A note.",), **extras)


@pytest.mark.parametrize("stored", [True, False])
def test_a_summary_opens_whole(fixtures, tmp_path, stored):
    original = small_reference()
    write_summary(original, tmp_path / "new.npz")
    opened = db.read_reference(fixtures / "summary/version1.npz" if stored else tmp_path / "new.npz")
    pd.testing.assert_frame_equal(opened.pseudobulk.counts, original.pseudobulk.counts)
    pd.testing.assert_frame_equal(opened.cell_counts, original.cell_counts)
    for term in TYPE_SUMS:
        pd.testing.assert_frame_equal(getattr(opened.moments, term), getattr(original.moments, term))
    assert (opened.units, opened.notes, list(opened.types_as_met)) == ("umi", ("A note.",), ["é/b", "NA"])
    assert (opened.gene_lengths.to_dict(), opened.other_ids.to_dict()) == ({"g1": 900}, {"g2": "MBP"})


@pytest.mark.parametrize(("arrays", "cause"), [({"format_version": 99}, "upgrade"), ({"x": 1}, "not a summary")])
def test_other_archives_are_refused(tmp_path, arrays, cause):
    np.savez(tmp_path / "other.npz", **arrays)
    with pytest.raises(db.InputError, match=cause):
        db.read_reference(tmp_path / "other.npz")
