"""Cell-type labels at several levels, and the level that data sets have in common."""

from collections.abc import Iterable, Mapping

import pandas as pd

from deconbook.core.errors import InputError

BROADER = {"Excit": "Neuron", "Inhib": "Neuron", "Oligo": "OligoOPC", "OPC": "OligoOPC"}


def lineage(label: str, broader: Mapping[str, str]) -> list[str]:
    """List a label and then each broader label that holds it."""
    line = [label]
    while broader.get(line[-1], line[-1]) != line[-1]:
        if broader[line[-1]] in line:
            raise InputError(f"The labels go round in a circle: {' → '.join([*line, broader[line[-1]]])}.")
        line.append(broader[line[-1]])
    return line


def common_labels(sides: Iterable[Iterable[str]], broader: Mapping[str, str]) -> dict[str, str]:
    """Map each label to the finest one that all sides can express.

    A label gives way to a broader one that any side uses. Labels under one broader label also give way to it when
    the sides divide it differently, as two studies' own clusters of neurons do.
    """
    sides = [list(side) for side in sides]
    lines = {label: lineage(label, broader) for side in sides for label in side}
    pooled = set(lines)
    for parent in {name for line in lines.values() for name in line[1:]}:
        below = [{lines[x][lines[x].index(parent) - 1] for x in side if parent in lines[x][1:]} for side in sides]
        if not any(set.union(*below) == children for children in below):
            pooled.add(parent)
    return {label: next(name for name in reversed(line) if name in pooled) for label, line in lines.items()}


def pool(table: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """Sum the columns of samples × cell types that take one name. Columns with no new name keep their own."""
    return table.rename(columns=names).T.groupby(level=0).sum(min_count=1).T


def pool_known(table: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """`pool` a table with gaps. A pooled type is known only where all its parts are."""
    return pool(table, names).mask(pool(table.isna(), names) > 0)
