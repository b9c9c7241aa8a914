"""Sample tables and measured shares, however they were saved."""

import numpy as np
import pandas as pd
import pytest

from deconbook.core.errors import InputError
from deconbook.io.measured import read_measured
from deconbook.io.samples import read_samples

SAMPLES = pd.Index(["s1", "s2", "s3"])
TYPES = pd.Index(["Astro", "Excit", "Inhib"])


@pytest.fixture
def written(tmp_path):
    def write(text):
        path = tmp_path / "table.csv"
        path.write_text(text, "utf-8")
        return path

    return write


def test_names_and_codes_stay_text_and_numbers_become_numbers(written):
    table = read_samples(written("age;Sample;donor;rin;drug\n30;1;1.1;7,5;None\n40;02;1.10;NA;NA\n"))
    assert table.index.tolist() == ["1", "02"]
    assert table["age"].tolist() == [30, 40] and table["donor"].tolist() == ["1.1", "1.10"]
    assert table["drug"].fillna("missing").tolist() == ["None", "missing"]
    np.testing.assert_array_equal(table["rin"], [7.5, np.nan])


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("sample,run,age\nb,SRR2,40\na,SRR1,30\n", ["SRR1", "SRR2"]),
        ('"","id","age"\n"1",2,40\n"2",1,30\n', ["1", "2"]),
        ("sample,age\n01-a,30\n02-a,40\n", ["X01.a", "X02.a"]),
        ("sample,age\n7,30\n8,40\n", ["007", "008"]),
        ("sample,age\na,30\nb,40\na,30\nc,50\n", ["a", "b"]),
    ],
)
@pytest.mark.parametrize("opened", [lambda path: path, pd.read_csv])
def test_rows_find_their_samples(text, names, opened, written):
    assert read_samples(opened(written(text)), names)["age"].to_dict() == dict(zip(names, [30, 40], strict=True))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,age\na,1\nb,1\na,2\n", "lists 'a' more than once"),
        ("sample,age\na,1\nc,2\n", "no row for 'b'. It names 'c'"),
        ("sample,age\na,1\nb,2\n,3\n", "row with no sample name"),
        ("sample,age\na,1\nb,2,3\nc,2\nd,2\n", "row 'b' has 3 fields"),
    ],
)
def test_faults_of_a_sample_table_are_named(text, message, written):
    with pytest.raises(InputError, match=message):
        read_samples(written(text), ["a", "b"])


@pytest.mark.parametrize(
    "text",
    [
        "sample,Astro,Excit+Inhib\ns1,0.2,0.5\ns3,0.1,\n",
        "sample;Astro;Excit+Inhib;stained by;Other\ns1;20,0;50;me;30\ns2;;;;\ns3;10;NA;you;90\n",
        "sample,Astro,Excit+Inhib\ns1,20%,50 %\ns3,10%,\n",
        "cell_type,s1,s3\nAstro,0.2,0.1\nExcit+Inhib,0.5,NA\n",
        "sample,cell type,proportion\ns1,Astro,0.2\ns1,Excit+Inhib,0.5\ns3,Astro,0.1\n",
    ],
)
def test_measured_shares_in_every_layout(text, written):
    table = read_measured(written(text), SAMPLES, TYPES)
    assert table.index.tolist() == ["s1", "s3"]
    assert table.attrs["parts"] == {"Astro": ["Astro"], "Excit+Inhib": ["Excit", "Inhib"]}
    np.testing.assert_allclose(table, [[0.2, 0.5], [0.1, np.nan]])


@pytest.mark.parametrize("text", ["sample,astro (%)\ns1,0.5\n", "sample,Astro\ns1,0.5%\n"])
def test_a_percent_sign_settles_small_numbers(text, written):
    assert read_measured(written(text), SAMPLES, TYPES).iloc[0, 0] == 0.005


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,Astor,Excit\ns1,0.2,0.5\n", "Did you mean 'Astro'"),
        ("sample,Astro\ns9,0.2\n", "names 's9'"),
        ("sample,Astro\ns1,<0.1\n", "'Astro' of 's1' is '<0.1'"),
        ("sample,Astro\ns1,-0.1\n", "not a share"),
        ("sample,Astro,Excit\ns1,300,500\n", "not counts of cells"),
        ("sample,Astro,Excit\ns1,30,50\ns2,0.3,0.5\n", "all as shares, or all as percentages"),
        ("sample,Excit,Excit+Inhib\ns1,0.3,0.5\n", "'Excit' in two columns"),
    ],
)
def test_faults_of_a_measured_table_are_named(text, message, written):
    with pytest.raises(InputError, match=message):
        read_measured(written(text), SAMPLES, TYPES)
