import pytest

import deconbook as db
from deconbook.benchmark.choices import protocol_cohort, usable_methods


def test_the_papers_libraries_stand_in_only_where_a_study_has_them():
    assert protocol_cohort(db.load_study("public")).name == "huuki-myers"
    assert protocol_cohort(db.load_study("demo")).name == "demo"


def test_a_signature_leaves_out_the_methods_that_need_cells(sim7):
    signature = db.Reference.from_signature(sim7.reference.signature())
    assert usable_methods(["music", "dwls"], sim7.bulk, sim7.reference) == {"MuSiC": "music", "DWLS": "dwls"}
    assert usable_methods(["music", "dwls"], sim7.bulk, signature) == {"DWLS": "dwls"}


@pytest.mark.parametrize("method", ["xcell", "linseed"])
def test_a_method_without_shares_of_the_references_types_is_refused(sim7, method):
    with pytest.raises(db.InputError, match="gives no shares"):
        usable_methods([method], sim7.bulk, sim7.reference)
