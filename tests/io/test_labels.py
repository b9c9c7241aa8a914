"""Cell types and donors are found where that is clear, and are never paired with the wrong cell."""

import numpy as np
import pandas as pd
import pytest

from deconbook.core.errors import InputError
from deconbook.io.labels import cell_labels, read_label_table

CELLS = [f"c{i}" for i in range(6)]
TYPES, OTHER, DONORS = list("AABBCC"), list("AAAABB"), list("xyxyxy")


def labelled(columns, table=None, cell_type=None, donor=None):
    table = None if table is None else read_label_table(table)
    return cell_labels(pd.DataFrame(columns, CELLS), table, "a.h5ad", cell_type=cell_type, donor=donor)


@pytest.mark.parametrize(
    "columns",
    [
        {"CellType": TYPES, "BrNum": DONORS, "Sample": OTHER},
        {"cell_type": TYPES, "author_cell_type": OTHER, "donor_id": DONORS, "donor_age": OTHER},
        {"annotation": TYPES, "ident": list("ppqqrr"), "cluster": [1, 1, 1, 2, 2, 3], "orig.ident": DONORS},
        {"broad_cell_type": TYPES, "cell_type_ontology_term_id": OTHER, "individual": DONORS},
    ],
)
def test_one_clear_candidate(columns):
    labels, _, notes = labelled(columns)
    assert labels.to_dict("list") == {"cell_type": TYPES, "donor": DONORS}
    assert f"'{next(iter(columns))}'" in notes[0]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"cellType_broad": OTHER, "cellType_fine": TYPES}, {}, "'cellType_broad', 'cellType_fine'.*--cell-type"),
        ({"cell_type": TYPES, "subject": DONORS, "patient": OTHER}, {}, "'subject', 'patient'.*--donor"),
        ({"leiden": TYPES}, {}, "Name one of 'leiden'"),
        ({"cell_type": TYPES}, {"cell_type": "celltype"}, "Did you mean 'cell_type'"),
    ],
)
def test_unclear_columns_are_listed(columns, options, message):
    with pytest.raises(InputError, match=message):
        labelled(columns, **options)


def test_unlabelled_cells_are_left_out_and_counted():
    labels, kept, notes = labelled({"cell_type": [1.0, np.nan, 2, 2, 1, 1], "donor": [*"xyxy", "", "y"]})
    assert labels["cell_type"].tolist() == ["1", "2", "2", "1"]
    assert kept.tolist() == [True, False, True, True, False, True]
    assert sum(note.startswith("Left out 1 of 6") for note in notes) == 2


def test_label_tables_are_joined_by_name(saved):
    for text in ("c5,B\nc0,A\nc9,C\n", "x,my guess\nc5,B\nc0,A\n", "kind,barcode\nB,c5\nA,c0\n", "x\nc5,B\nc0,A\n"):
        labels, _, _ = labelled({"cell_type": TYPES, "donor": DONORS}, saved(text))
        assert labels.to_dict("index") == {
            "c0": {"cell_type": "A", "donor": "x"},
            "c5": {"cell_type": "B", "donor": "y"},
        }


def test_label_tables_that_do_not_fit():
    with pytest.raises(InputError, match="both 'A' and 'a.'"):
        labelled({}, pd.Series([*TYPES[:5], "a."], CELLS))
    with pytest.raises(InputError, match="has 'c0'.*has 'd0'"):
        labelled({}, pd.Series(TYPES, [f"d{i}" for i in range(6)]))
    with pytest.raises(InputError, match="labels 'c0' in more than one way"):
        labelled({}, pd.Series(TYPES, [*CELLS[:5], "c0"]))
