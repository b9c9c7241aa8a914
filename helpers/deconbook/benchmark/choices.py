"""Choose the libraries and the methods that a comparison runs on."""

from collections.abc import Sequence

from deconbook.benchmark.leaderboard import check_ranked
from deconbook.core.bulk import Bulk
from deconbook.core.reference import Reference
from deconbook.methods.registry import get_method
from deconbook.studies.roles import Cohort, Study


def protocol_cohort(study: Study) -> Cohort:
    """Give the cohort whose tissue was sequenced in several ways, or the study's own samples if it has none."""
    return next(iter(study.cohorts_of("protocols").values()), study)


def usable_methods(methods: Sequence[str], bulk: Bulk, reference: Reference) -> dict[str, str]:
    """Give the title and name of each of these methods that can run on these inputs.

    One that gives no shares of the reference's cell types is refused.
    """
    records = [get_method(method) for method in methods]
    check_ranked(records)
    return {record.title: record.name for record in records if not record.obstacle(bulk, reference)}
