"""Cell-type deconvolution of bulk brain RNA-seq.

Examples
--------
>>> import deconbook as db
>>> study = db.load_study("demo")  # simulated
>>> db.deconvolve(study.bulk, study.reference).proportions.shape
(110, 7)
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from deconbook.core.bulk import Bulk as Bulk
    from deconbook.core.errors import InputError as InputError
    from deconbook.core.errors import NotApplicableError as NotApplicableError
    from deconbook.core.estimate import Estimate as Estimate
    from deconbook.core.parallel import use_scheduler as use_scheduler
    from deconbook.core.reference import Reference as Reference
    from deconbook.io.bulk import read_bulk as read_bulk
    from deconbook.io.samples import read_samples as read_samples
    from deconbook.markers.sets import find_markers as find_markers
    from deconbook.methods.apply import deconvolve as deconvolve
    from deconbook.methods.record import Method as Method
    from deconbook.methods.record import Problem as Problem
    from deconbook.pipeline.benchmark import benchmark as benchmark
    from deconbook.stats.batches import remove_batch_effect as remove_batch_effect
    from deconbook.stats.calibration import calibrate as calibrate
    from deconbook.stats.cell_type_expression import cell_type_expression as cell_type_expression
    from deconbook.stats.cell_type_expression import interaction_test as interaction_test
    from deconbook.stats.cell_type_expression import sample_expression as sample_expression
    from deconbook.stats.differential import compare_genes as compare_genes
    from deconbook.stats.differential import differential_expression as differential_expression
    from deconbook.stats.groups import compare_groups as compare_groups
    from deconbook.studies.builtin import read_reference as read_reference
    from deconbook.studies.roles import Study as Study
    from deconbook.studies.study import load_study as load_study
else:
    # Names are imported on first use, so that ``deconbook --help`` need not load NumPy.
    _MODULES = {
        "read_bulk": "io.bulk",
        "read_reference": "studies.builtin",
        "read_samples": "io.samples",
        "load_study": "studies.study",
        "find_markers": "markers.sets",
        "deconvolve": "methods.apply",
        "remove_batch_effect": "stats.batches",
        "calibrate": "stats.calibration",
        "compare_groups": "stats.groups",
        "compare_genes": "stats.differential",
        "differential_expression": "stats.differential",
        "cell_type_expression": "stats.cell_type_expression",
        "sample_expression": "stats.cell_type_expression",
        "interaction_test": "stats.cell_type_expression",
        "benchmark": "pipeline.benchmark",
        "use_scheduler": "core.parallel",
        "Bulk": "core.bulk",
        "Reference": "core.reference",
        "Estimate": "core.estimate",
        "Study": "studies.roles",
        "Method": "methods.record",
        "Problem": "methods.record",
        "InputError": "core.errors",
        "NotApplicableError": "core.errors",
    }
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'deconbook' has no attribute {name!r}")
        return getattr(import_module(f"deconbook.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]

    class _CallablePackage(ModuleType):
        """Importing the package ``deconbook.benchmark`` takes the function's name, so the package calls it."""

        @property
        def __wrapped__(self) -> object:
            return __getattr__("benchmark")

        def __call__(self, *arguments: object, **options: object) -> object:
            return self.__wrapped__(*arguments, **options)

    import_module("deconbook.benchmark").__class__ = _CallablePackage
