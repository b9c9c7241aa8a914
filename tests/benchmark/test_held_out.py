from dataclasses import replace

from deconbook.benchmark.held_out import hold_out_donors


def test_no_donor_is_on_both_sides(sim7):
    held_out, rest = hold_out_donors(sim7.reference)
    assert not set(held_out.cell_labels["donor"]) & set(rest.cell_labels["donor"])
    assert list(rest.cell_types) == list(held_out.cell_types) == list(sim7.reference.cell_types)


def test_a_type_of_one_donor_is_halved_by_cell(sim7):
    held_out, rest = hold_out_donors(replace(sim7.reference, labels=sim7.reference.cell_labels.assign(donor="one")))
    assert (rest.cell_counts.sum() - held_out.cell_counts.sum()).abs().max() <= 1
