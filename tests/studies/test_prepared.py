import pandas as pd
import pytest

from deconbook.studies.public import prepared as module
from deconbook.studies.public.prepared import prepared


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "user_cache_path", lambda name: tmp_path / name)
    path = tmp_path / "source.csv"
    path.write_text("gene,A,B\nNA,1,2\n007,3,0.1\n")
    return path


def read(source, calls):
    def derive():
        calls.append(1)
        return pd.read_csv(source, index_col=0, keep_default_na=False)

    return prepared("table", derive, [source])


def test_a_table_is_derived_once_and_comes_back_the_same(source):
    calls = []
    pd.testing.assert_frame_equal(read(source, calls), read(source, calls), check_exact=True)
    assert len(calls) == 1


def test_a_changed_source_or_package_is_noticed(source, monkeypatch):
    calls = []
    read(source, calls)
    source.write_text("gene,A\nX,5\n")
    assert read(source, calls).to_dict() == {"A": {"X": 5}}
    monkeypatch.setattr(module, "_package_stamp", lambda: "upgraded")
    read(source, calls)
    assert len(calls) == 3


@pytest.mark.parametrize("kept", [0, 10, 300, -10])
def test_a_damaged_copy_is_replaced(source, kept):
    calls = []
    whole = read(source, calls)
    (copy,) = (source.parent / "deconbook" / "prepared").iterdir()
    copy.write_bytes(copy.read_bytes()[:kept])
    assert read(source, calls).equals(whole)
    assert read(source, calls).equals(whole)
    assert len(calls) == 2


def test_a_cache_that_cannot_be_written_costs_only_time(source):
    (source.parent / "deconbook").write_text("a file where the folder would be")
    assert read(source, []).loc["007", "B"] == 0.1
