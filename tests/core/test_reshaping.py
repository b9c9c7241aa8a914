"""Merging, dropping and renaming a reference's cell types."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from deconbook.core.errors import InputError
from deconbook.core.reference import Reference
from deconbook.core.summary import Summary

NEURONS = {"Neuron": ["Excit", "Inhib"]}


def test_cells_and_their_summary_merge_alike(sim7):
    cells = sim7.reference
    summary = replace(cells, content=Summary(cells.pseudobulk, cells.moments, cells.types_as_met), labels=None)
    from_cells, from_summary = (reference.merge(NEURONS).drop("OPC") for reference in (cells, summary))
    for merged in (from_cells, from_summary):
        assert merged.cell_types.tolist() == ["Astro", "EndoMural", "Micro", "Neuron", "Oligo"]
        assert merged.cell_counts["Neuron"].sum() == cells.cell_counts[["Excit", "Inhib"]].to_numpy().sum()
        assert "Pooled 'Excit', 'Inhib'" in merged.notes[-2]
        assert "Left out 'OPC'" in merged.notes[-1]
    np.testing.assert_allclose(from_summary.profiles, from_cells.profiles)
    np.testing.assert_allclose(from_summary.signature(), from_cells.signature())
    assert from_summary.types_as_met.tolist() == from_cells.types_as_met.tolist()


def test_a_signature_is_averaged(sim7):
    table = sim7.reference.signature()
    sizes = pd.Series(1.0, table.columns).mask(table.columns == "Excit", 3)
    merged = replace(Reference.from_signature(table), cell_sizes=sizes).merge(NEURONS)
    assert merged.rna_per_cell[["Astro", "Neuron"]].tolist() == pytest.approx([1, 1.5])
    np.testing.assert_allclose(merged.profiles["Neuron"], (table["Excit"] + table["Inhib"]) / 2)
    assert merged.notes[-1].startswith("Averaged")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: r.drop(["Astr"]), "Did you mean 'Astro'"),
        (lambda r: r.drop(r.cell_types[1:]), "fewer than two"),
        (lambda r: r.merge({"Neuron": ["Excit", "inhib"]}), "Did you mean 'Inhib'"),
        (lambda r: r.merge({"A": ["Excit"], "B": ["Excit"]}), "both 'A' and 'B'"),
        (lambda r: r.merge({"Oligo": ["OPC"]}), "already has 'Oligo'"),
        (lambda r: r.relabel({"Astro": "A", "Neurons": "N"}), "Unknown cell type.*'Neurons'"),
        (lambda r: r.relabel({name: name for name in r.cell_types} | {"Exit": "N"}), "Did you mean 'Excit'"),
    ],
)
def test_slips_are_refused(change, message, sim7):
    with pytest.raises(InputError, match=message):
        change(sim7.reference)


def test_one_mapping_serves_several_references(sim7):
    names = {name: name for name in sim7.reference.cell_types} | {"Excit_L5": "Excit"}
    assert sim7.reference.relabel(names).cell_types.equals(sim7.reference.cell_types)
