"""Marker files and cell sizes, however they were saved."""

import pytest

from deconbook.core.errors import InputError
from deconbook.io.side_tables import read_cell_sizes, read_markers, read_text_table


@pytest.mark.parametrize(
    "text",
    [
        "gene\tcell_type\nGFAP\tNA\nGAD1\tInh, VIP\n",
        "\ufeffMy markers\r\n\r\nCell type;Gene;Rank\r\nNA;GFAP;1\r\n;;\r\nInh, VIP;GAD1 ;1\r\n",
        '"","gene","cluster"\n"1","GFAP","NA"\n"2","GAD1","Inh, VIP"\n"3","GAD1","Inh, VIP"\n',
        '"gene" "cell_type"\n"1" "GFAP" "NA"\n"2" "GAD1" "Inh, VIP"\n',
    ],
)
def test_markers(text, saved):
    assert read_markers(saved(text)).to_dict("list") == {"gene": ["GFAP", "GAD1"], "cell_type": ["NA", "Inh, VIP"]}


@pytest.mark.parametrize(
    "text",
    [
        "cell_type,size\n01,1.5\nNA,1200\n",
        "01\t1.5\nNA\t1200\n",
        "n;Type;Size\n9;01;1,5\n9;NA;1.200\n",
        '"x"\n"01" 1.5\n"NA" 1200\n',
        "Cells,Measured,\ncell_type,size,note\n01,1.5,a\nNA,1200,b\nTotal,1201.5,\n",
        ",0\n01,1.5\nNA,1200\n",
    ],
)
def test_cell_sizes(text, saved):
    assert read_cell_sizes(saved(text)).to_dict() == {"01": 1.5, "NA": 1200}


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_markers, "gene,score\nGFAP,1\n", "needs a column 'cell_type'"),
        (read_markers, "gene,cell_type\nGFAP,Astro\nMBP,\n", "no cell type for 'MBP'"),
        (read_cell_sizes, "cell_type,size\nA,1\nB,0\n", "size of 'B' is '0'"),
        (read_cell_sizes, "cell_type,area,copies\nA,1,2\n", "needs the columns 'cell_type' and 'size'"),
        (read_text_table, "sample,age\na,1\nb,2,3\nc,2\nd,2\n", "row 'b' has 3 fields"),
    ],
)
def test_faults_are_named(read, text, message, saved):
    with pytest.raises(InputError, match=message):
        read(saved(text))
