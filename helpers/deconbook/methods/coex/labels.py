"""Name modules after the cell types whose markers they hold."""

import numpy as np
import pandas as pd

from deconbook.markers.lead import marker_leads

_MARKERS_PER_TYPE = 100
_LARGEST_P = 1e-5


def label_modules(modules: pd.Series, signature: pd.DataFrame) -> pd.DataFrame:
    """Pair cell types with modules, one to one, by decreasing odds ratio among the significant enrichments.

    Parameters
    ----------
    modules
        Each gene's module; 0 is unassigned.
    signature
        Linear values, genes × cell types, on genes that ``modules`` has.

    Returns
    -------
    ``cell_type``, ``module``, ``markers`` in the module, ``odds_ratio`` and one-sided Fisher's ``p`` of each pair.
    """
    from scipy.stats import fisher_exact
    from scipy.stats.contingency import odds_ratio

    markers = marker_leads(np.log2(signature + 1))
    markers = markers[markers["rank"] <= _MARKERS_PER_TYPE]
    markers = markers.assign(module=modules[markers["gene"]].to_numpy())
    in_type = markers["cell_type"].value_counts()
    in_module = modules.value_counts()
    enriched = []
    for (cell_type, module), both in markers[markers["module"] > 0].groupby(["cell_type", "module"]).size().items():
        # The original's last cell exceeds the true count by twice the overlap. It is kept, to give the same labels.
        neither = len(modules) - in_type[cell_type] - in_module[module] + 3 * both
        table = [[both, in_type[cell_type] - both], [in_module[module] - both, neither]]
        if (p := fisher_exact(table, alternative="greater").pvalue) < _LARGEST_P:
            enriched.append((cell_type, module, both, round(odds_ratio(table).statistic, 3), p))
    pairs: list[tuple[str, int, int, float, float]] = []
    for pair in sorted(enriched, key=lambda pair: (-pair[3], pair[4])):
        if all(pair[0] != taken[0] and pair[1] != taken[1] for taken in pairs):
            pairs.append(pair)
    return pd.DataFrame(pairs, columns=["cell_type", "module", "markers", "odds_ratio", "p"])
