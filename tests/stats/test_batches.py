import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.benchmark.consistency import library_gap
from deconbook.core.errors import InputError
from deconbook.stats.batches import remove_batch_effect


def cohort(**columns):
    """Noise-free expression, in which each donor, group and batch has its own factor for every gene."""
    rng = np.random.default_rng(0)
    samples = pd.DataFrame(columns).add_prefix("s", axis=0)
    effects = {}
    for name, labels in samples.items():
        codes, levels = pd.factorize(labels)
        effects[name] = rng.normal(0, 0.3, (300, len(levels)))[:, codes]
    level = rng.uniform(5, 8, (300, 1))
    clean = level + sum(effect for name, effect in effects.items() if name != "batch")
    bulks = (db.Bulk(pd.DataFrame(np.exp(logs), columns=samples.index)) for logs in (clean + effects["batch"], clean))
    return *bulks, samples


def distance(bulk, clean):
    """Measure what is left of the batches: a factor that all samples share does not count."""
    return np.log(bulk.cpm() / clean.cpm()).std(axis=1).mean()


def test_a_few_shared_donors_separate_the_batch_from_who_is_in_it():
    bulk, clean, samples = cohort(subject=[0, 1, 2, 3, 0, 1, 4, 5], batch=[1] * 4 + [2] * 4)
    corrected = remove_batch_effect(bulk, samples, "batch")
    assert distance(corrected, clean) < 0.1 * distance(bulk, clean)
    assert distance(remove_batch_effect(bulk, samples, "batch", donor=None), clean) > 3 * distance(corrected, clean)
    assert "within the 2 subjects" in corrected.notes[-1] and "assumes" not in corrected.notes[-1]
    np.testing.assert_allclose(corrected.totals, bulk.totals)


def test_groups_that_are_unevenly_spread_keep_their_difference():
    bulk, clean, samples = cohort(group=list("aaaaababbbbb"), batch=list("xxxxxxyyyyyy"))
    corrected = remove_batch_effect(bulk, samples, "batch", group="group")
    assert distance(corrected, clean) < 0.1 * distance(bulk, clean)
    assert "alike in composition, within the groups of 'group'" in corrected.notes[-1]
    assert distance(remove_batch_effect(bulk, samples, "batch"), clean) > 0.4 * distance(bulk, clean)


@pytest.mark.parametrize(
    ("batches", "message"), [("xxxxyyyy", "coincides"), ("xxyyzzww", "coincides"), ("xyxyxyxz", "'z' has one sample")]
)
def test_batches_that_cannot_be_removed_are_refused(batches, message):
    bulk, _, samples = cohort(group=list("aaaabbbb"), batch=list(batches))
    with pytest.raises(InputError, match=message):
        remove_batch_effect(bulk, samples, "batch", group="group")


def test_real_library_types_agree_afterwards(beside_data):
    beside_data("data")
    dlpfc = db.load_study("public").cohorts["huuki-myers"]
    corrected = remove_batch_effect(dlpfc.bulk, dlpfc.samples, "library_type", donor="block")
    assert library_gap(db.deconvolve(corrected, dlpfc.reference).proportions, dlpfc.samples) < 0.025
