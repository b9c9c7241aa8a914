"""R's saved objects as Python ones, without R.

`rdata` parses the file. Its own converter is not used, because it fails on what Bioconductor and Seurat objects
hold: environments that refer to themselves, S4 vectors, and repeated names.
"""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.io.limits import check_size, existing, reading

R_SUFFIXES = (".rds", ".rda", ".rdata")
_LATIN1 = 4
_NULL_SLOT = "\x01NULL\x01"


class SparseMatrix(NamedTuple):
    """A sparse matrix of R's Matrix package, with its row and column names."""

    values: sparse.csc_array
    rows: pd.Index
    columns: pd.Index


@dataclass(frozen=True, eq=False, repr=False)
class S4:
    """An S4 object: its class and its slots. One that extends a list has the list in the slot ``.Data``."""

    kind: str
    slots: dict[str, Any]

    def __repr__(self) -> str:
        return f"S4({self.kind}: {', '.join(self.slots)})"


def read_r(path: str | Path) -> dict[str, Any]:
    """Read the objects of an ``.rda`` or ``.RData`` file by name, or the one of an ``.rds`` file under its stem.

    Returns
    -------
    Data frames and matrices as DataFrames, named vectors as Series, other vectors as arrays, factors as Categoricals,
    named lists and environments as dicts, other lists as lists, sparse matrices as `SparseMatrix`, other S4 objects
    as `S4`, and code as None. Rows and columns without names are numbered from 1, as in R.
    """
    from deconbook.io.r_parser import parse_r

    path = existing(path)
    check_size(path.name, "bytes of R data", path.stat().st_size)
    faults = (ValueError, NotImplementedError, AssertionError, IndexError, KeyError, TypeError, RecursionError)
    with reading(path, "R data", *faults), warnings.catch_warnings(action="ignore"):
        root = parse_r(path)
        content = _convert(root, {})
    return content if root.info.type.name == "LIST" else {path.stem: content}


def _text(node: Any) -> str | None:
    return (
        None if node.value is None else node.value.decode("latin-1" if node.info.gp & _LATIN1 else "utf-8", "replace")
    )


def _pairs(node: Any, seen: dict[int, Any]) -> dict[str, Any]:
    pairs = {}
    while node is not None and node.info.type.name == "LIST":
        if node.tag is not None:
            pairs[_convert(node.tag, seen)] = _convert(node.value[0], seen)
        node = node.value[1]
    return pairs


def _convert(node: Any, seen: dict[int, Any]) -> Any:
    node = node.referenced_object or node
    kind = node.info.type.name
    if kind == "SYM":
        return None if _text(node.value) == _NULL_SLOT else _text(node.value)
    if kind == "LIST":
        return _pairs(node, seen)
    if kind == "ENV":
        if id(node) not in seen:
            seen[id(node)] = {}
            for chain in [node.value.frame, *(node.value.hash_table.value or [])]:
                seen[id(node)].update(_pairs(chain, seen))
        return seen[id(node)]
    if kind not in ("S4", "VEC", "STR", "LGL", "INT", "REAL"):
        return None
    attributes = _pairs(node.attributes, seen)
    classes = list(attributes.pop("class", []))
    if kind == "S4":
        return _s4(classes[0] if classes else "", attributes)
    if kind == "VEC":
        return _list([_convert(item, seen) for item in node.value], classes, attributes)
    return _vector(np.array([_text(item) for item in node.value], object) if kind == "STR" else node.value, attributes)


def _names(names: Any, size: int) -> pd.Index:
    return pd.RangeIndex(1, size + 1) if names is None or len(names) != size else pd.Index(np.asarray(names))


def _dimension_names(names: Any, shape: tuple[int, ...]) -> tuple[pd.Index, pd.Index]:
    rows, columns = names.values() if isinstance(names, dict) else names or (None, None)
    return _names(rows, shape[0]), _names(columns, shape[1])


def _vector(values: np.ndarray, attributes: dict[str, Any]) -> Any:
    if "levels" in attributes:
        codes, levels = pd.factorize(np.asarray(attributes["levels"]))
        return pd.Categorical.from_codes(np.append(-1, codes)[np.ma.filled(values, 0)], levels)
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    if "dim" in attributes and len(attributes["dim"]) > 1:
        values = values.reshape(tuple(attributes["dim"]), order="F")
        if values.ndim == 2:
            return pd.DataFrame(values, *_dimension_names(attributes.get("dimnames"), values.shape), copy=False)
    elif attributes.get("names") is not None:
        return pd.Series(values, _names(attributes["names"], len(values)))
    return values


def _list(items: list[Any], classes: list[str], attributes: dict[str, Any]) -> Any:
    names = attributes.get("names")
    if "data.frame" in classes:
        return _frame([] if names is None else list(names), items, attributes.get("row.names"))
    if "dim" in attributes and all(np.shape(item) == (1,) for item in items):
        return _vector(np.concatenate(items), attributes)
    content = dict(zip(names, items, strict=True)) if names is not None and len(set(names)) == len(items) else items
    slots = {name: value for name, value in attributes.items() if name != "names"}
    return S4(classes[0], {".Data": content, **slots}) if classes and slots else content


def _frame(names: list[str], columns: list[Any], rows: Any, size: int = 0) -> pd.DataFrame:
    # R stores the row names 1…n as the pair (NA, ±n).
    if rows is not None:
        numbered = rows.dtype.kind == "f" and len(rows) == 2 and np.isnan(rows[0])
        size = int(abs(rows[1])) if numbered else len(rows)
        rows = None if numbered else rows
    plain = {
        position: column.to_numpy() if isinstance(column, pd.Series) else column
        for position, column in enumerate(columns)
        if getattr(column, "shape", None) == (size,)
    }
    return pd.DataFrame(plain, _names(rows, size)).set_axis([names[position] for position in plain], axis=1)


def _s4(kind: str, slots: dict[str, Any]) -> Any:
    if kind in ("dgCMatrix", "dgRMatrix", "dgTMatrix"):
        shape = tuple(int(size) for size in slots["Dim"])
        if kind == "dgTMatrix":
            matrix = sparse.coo_array((slots["x"], (slots["i"], slots["j"])), shape)
        else:
            layout, index = (sparse.csc_array, "i") if kind == "dgCMatrix" else (sparse.csr_array, "j")
            matrix = layout((slots["x"], slots[index], slots["p"]), shape)
        return SparseMatrix(matrix.tocsc(), *_dimension_names(slots["Dimnames"], shape))
    if kind == "dgeMatrix":
        return _vector(slots["x"], {"dim": slots["Dim"], "dimnames": slots["Dimnames"]})
    if kind in ("DFrame", "DataFrame"):
        columns = slots["listData"] if isinstance(slots["listData"], dict) else {}
        return _frame(list(columns), list(columns.values()), slots["rownames"], int(slots["nrows"][0]))
    if kind == "Rle":
        return slots["values"].repeat(slots["lengths"])
    return S4(kind, slots)
