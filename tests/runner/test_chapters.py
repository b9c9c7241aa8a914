import sys

import pytest

from deconbook.core.errors import InputError
from deconbook.runner.chapters import chapter_parameters, chapter_path, run_chapter, typed_parameters
from deconbook.runner.store import store_outputs

PARAMETERS = "study = 'demo'\ncount = 2  # a comment\nshare = 0.5\nfast = True\nsizes = [1, 2]\nnames = ['a']"
OPEN = ">from deconbook.plots.display import glue\nfrom deconbook.plots.page import open_page\npage = open_page(study)"


def test_text_takes_the_type_of_the_default(add_chapter):
    add_chapter("one", "# One", PARAMETERS)
    assert chapter_parameters()["one"]["sizes"] == [1, 2]
    given = {"study": "7", "count": "3", "share": "1", "fast": "False", "sizes": "[3, 4]", "names": "x,y z"}
    typed = typed_parameters("one", given)
    assert repr(list(typed.values())) == "['7', 3, 1.0, False, [3, 4], ['x', 'y z']]"


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("onee", {}, "Unknown chapter 'onee'. Did you mean 'one'"),
        ("one", {"cuont": "3"}, "Did you mean 'count'"),
        ("one", {"count": "2.5"}, "'count' takes a value like 2, not '2.5'"),
        ("one", {"fast": "maybe"}, "'fast' takes a value like True"),
    ],
)
def test_bad_names_and_values_are_refused(add_chapter, tmp_path, name, given, message):
    add_chapter("one", "# One", PARAMETERS)
    with pytest.raises(InputError, match=message):
        run_chapter(name, given, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_input_error_in_a_cell_comes_out_as_one(add_chapter, tmp_path):
    add_chapter("one", "# One", PARAMETERS, ">from deconbook import InputError\nraise InputError('No such thing.')")
    with pytest.raises(InputError, match=r"^No such thing\.$"):
        run_chapter("one", {}, tmp_path / "out")
    assert not list(tmp_path.glob("out/*"))


def test_stored_outputs_come_from_this_interpreter_and_hold_no_paths_or_times(add_chapter):
    add_chapter("one", "# One", PARAMETERS, f">import sys\nprint(len(sys.prefix) == {len(sys.prefix)})")
    store_outputs("one")
    stored = chapter_path("one").read_text()
    assert '"True\\n"' in stored
    assert not any(trace in stored for trace in ("papermill", "iopub", str(chapter_path("one").parent)))


def test_a_page_resolves_its_markup_and_leaves_out_what_the_study_cannot_carry(add_chapter, tmp_path):
    add_chapter(
        "one",
        "# One\nBy {cite:t}`sutton2022`, $x^2$.\n\n- Twice is {glue:text}`twice`.\n- Lost {glue:text}`never`.",
        PARAMETERS,
        OPEN,
        ">glue(twice=2 * count)\nprint(names[0])",
        "## Stains",
        ">page.section('stains')",
        "Prose on stains.",
        ">glue(never=1 / 0)",
        "More prose on stains.\n\n## Bulk",
        ">page.section('bulk')",
        ">print('ran', 'again')",
        "## References\n```{bibliography}\n:filter: docname in docnames\n```",
    )
    run_chapter("one", {"count": "21", "names": "<b>{{ x }}<!--slot 0-->"}, tmp_path / "out")
    page = (tmp_path / "out" / "one.html").read_text(encoding="utf-8")
    shown = ["simulated data", "Sutton et al. (2022)", "<msup>", "Twice is 42.", "has no &#x27;stains", "ran again"]
    assert [text for text in [*shown, "<h2>Bulk", "Nature Comm", "&lt;b&gt;{{ x }}"] if text not in page] == []
    assert [text for text in ("Lost", "rose on stains", "1 / 0", "<b>", "<script", 'src="http') if text in page] == []
    assert (tmp_path / "out" / "one.ipynb").exists()
