"""Sample tables as people write them give the design that they mean, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest

from deconbook.core.errors import ChoiceError, InputError
from deconbook.stats.design import read_design

CONTRAST = ("group", "Case", "Control")
PEOPLE = np.repeat(np.arange(20) + 101, 2)


@pytest.fixture
def samples():
    columns = {"group": np.repeat(["Control", "Case"], 20), "age": np.arange(40) * 7 % 40 + 30}
    return pd.DataFrame(columns, [f"s{number}" for number in range(40)])


@pytest.mark.parametrize("column", ["donor", "Donor", "subject", "donor_id", "Patient ID", "BrNum"])
@pytest.mark.parametrize("as_covariate", [False, True])
def test_donors_are_found_under_their_usual_names(samples, column, as_covariate):
    design = read_design(samples.assign(**{column: PEOPLE}), CONTRAST, covariates=[column] * as_covariate)
    assert design.donors.nunique() == 20 and design.covariates.empty


def test_paired_donors_may_be_a_fixed_effect(samples):
    design = read_design(samples.assign(donor=np.tile(range(20), 2)), CONTRAST, covariates="donor")
    assert design.donors is None and design.matrix().shape == (40, 21)


def test_a_column_that_behaves_like_donors_is_a_question(samples):
    samples["specimen"] = PEOPLE
    with pytest.raises(ChoiceError) as question:
        read_design(samples, CONTRAST)
    assert (question.value.option, question.value.choices) == ("--subject", ("specimen", "none"))
    assert read_design(samples, CONTRAST, donor="none").donors is None
    assert read_design(samples, CONTRAST, donor="specimen").between_donors("Case")


@pytest.mark.parametrize("contrast", [("group", 1, 0), ("group", "1", "0"), ("group", 0), "group=0", "group"])
def test_numbers_serve_as_names_and_groups(samples, contrast):
    numbered = samples.assign(group=np.repeat([0.0, 1.0], 20)).set_axis(range(1, 41))
    design = read_design(numbered, contrast, [str(number) for number in range(40, 0, -1)], covariates="age")
    assert design.matrix()[:, 1].tolist() == [1] * 20 + [0] * 20
    assert design.covariates["age"].tolist() == samples["age"].tolist()[::-1]


def test_no_sample_vanishes_silently(samples):
    samples.loc["s39", "group"] = "Case "
    assert len(read_design(samples, CONTRAST).samples) == 40
    with pytest.raises(InputError, match="no row for 's0'"):
        read_design(samples[1:], CONTRAST, samples.index)
    samples.loc["s39", "group"] = None
    with pytest.warns(UserWarning, match="Left out 's39'"):
        assert len(read_design(samples, CONTRAST).samples) == 39
    for label, message in [("case", "both 'Case' and 'case'"), ("Csae", "'Csae' has one sample")]:
        samples.loc["s39", "group"] = label
        with pytest.raises(InputError, match=message):
            read_design(samples, "group")


def test_the_baseline_is_the_control_or_a_question(samples):
    samples["group"] = np.resize(["BD", "ctrl", "MDD"], 40)
    design = read_design(samples, "group")
    assert (design.groups, design.baseline) == (("BD", "MDD"), "ctrl")
    with pytest.raises(ChoiceError) as question:
        read_design(samples.replace("ctrl", "SCZ"), "group")
    assert question.value.choices == ("group=BD", "group=MDD", "group=SCZ")


def test_numbers_never_become_dozens_of_categories(samples):
    ages = samples["age"].astype(str)
    for text, message in [(ages.replace("69", "90+"), r"but also '90\+'"), (ages + " y", "40 categories")]:
        with pytest.raises(InputError, match=message):
            read_design(samples.assign(age=text), CONTRAST, covariates="age")
    kits = np.resize([1, 2, 3], 40)
    for options in [{"covariates": "batch"}, {"covariates": "as_text"}, {"batch": "kit"}]:
        table = samples.assign(batch=kits, kit=kits, as_text=kits.astype(str))
        assert read_design(table, CONTRAST, **options).matrix().shape == (40, 4)


def test_headings_may_be_in_another_case(samples):
    table = samples.assign(person=PEOPLE).rename(columns=str.upper)
    design = read_design(table, CONTRAST, covariates=["age", "Person"], donor="person")
    assert (design.labels.name, list(design.covariates), design.donors.name) == ("GROUP", ["AGE"], "PERSON")
