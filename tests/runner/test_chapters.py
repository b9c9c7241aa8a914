import sys

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

from deconbook.core.errors import InputError
from deconbook.plots.page import SectionSkipped, check, open_page
from deconbook.runner.chapters import run_chapter, typed_parameters
from deconbook.runner.prose import in_plain_markdown
from deconbook.runner.sources import chapter_path, default_parameters
from deconbook.runner.store import demo_path, store_outputs

PARAMETERS = "study = 'demo'\ncount = 2  # a comment\nshare = 0.5\nfast = True\nsizes = [1, 2]\nnames = ['a']"
OPEN = ">from deconbook.plots.display import glue\nfrom deconbook.plots.page import open_page\npage = open_page(study)"


def test_text_takes_the_type_of_the_default(add_chapter):
    add_chapter("one", "# One", PARAMETERS)
    assert default_parameters("one")["sizes"] == [1, 2]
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


def test_a_chapter_that_needs_downloads_also_stores_its_numbers_on_demo(add_chapter):
    add_chapter("one", "# One", "study = 'public'", ">from deconbook.plots.display import glue\nglue(name=study)")
    store_outputs("one")
    assert demo_path("one").read_text() == "name = 'demo'\n"


@pytest.fixture
def rerun(add_chapter, tmp_path):
    add_chapter(
        "one",
        "# One\nBy {cite:t}`sutton2022`, $x^2$, {term}`RMSE`.\n\n"
        "```{admonition} Takeaways\n- Twice is {glue:text}`twice` for {{who}}.\n- Lost {{never}}.\n```",
        PARAMETERS,
        OPEN,
        (">glue(twice=2 * count, who=names[0])", "hide-input"),
        ("## Stains\nProse on stains.", "needs:stains"),
        ">glue(never=1 / 0)",
        "### More stains\nMore prose on stains.\n\n## Bulk",
        (">print('ran', 'again')", "needs:bulk"),
        "### Protocols\nOn protocols.",
        ">page.require(count < 3, 'the bulk has one library type')",
        ">1 / 0",
        "### Last",
        ">print('ran', 'last')",
        "## References\n```{bibliography}\n:filter: docname in docnames\n```",
    )
    run_chapter("one", {"count": "21", "names": "<b>*x*[y](z)!"}, tmp_path / "out")
    return tmp_path / "out"


def prose_of(notebook):
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    texts = [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]
    return "\n".join(texts + [output.get("data", {}).get("text/markdown", "") for output in outputs])


def test_a_rerun_resolves_its_markup_and_leaves_out_what_the_study_cannot_carry(rerun):
    page = (rerun / "one.html").read_text(encoding="utf-8")
    shown = [
        "simulated data",
        "Sutton et al. (2022)",
        "<msup>",
        "Twice is 42 for &lt;b&gt;*x*[y](z)!.",
        "Nature Comm",
    ]
    shown += ["<h2>Stains", "has no 'stains'", "ran again", "one library type", "ran last", "-p count 21"]
    assert [text for text in shown if text not in page] == []
    assert [text for text in ("Lost", "rose on stains", "1 / 0", "<b>", "<script", 'src="http') if text in page] == []
    assert page.count("<details>") == 1

    notebook = nbformat.read(rerun / "one.ipynb", as_version=4)
    assert "Twice is 42" in prose_of(notebook)
    assert not any(mark in prose_of(notebook) for mark in ("{glue", "{cite", "{term", "```{", "{{"))
    assert [cell.source for cell in in_plain_markdown(notebook).cells] == [cell.source for cell in notebook.cells]


def test_in_a_plain_kernel_the_prose_follows_the_run_and_a_failed_need_swallows_no_cell(rerun):
    notebook = nbformat.read(rerun / "one.ipynb", as_version=4)
    (injected,) = (cell for cell in notebook.cells if "injected-parameters" in cell.metadata.get("tags", ()))
    injected.source = "count = 50"
    notebook.cells += [new_code_cell("page.require(False, 'no reason')"), new_code_cell("print(41 + 1)")]
    NotebookClient(notebook, allow_errors=True).execute()
    assert "Twice is 100 for a." in prose_of(notebook)
    assert notebook.cells[-2].outputs[0].traceback == ["This part cannot run: no reason."]
    assert notebook.cells[-1].outputs[0].text == "42\n"


def test_a_chapter_ends_where_its_study_lacks_a_role(add_chapter, tmp_path):
    opening = OPEN.replace("(study)", "(study, 'stains')")
    add_chapter("one", "# One\n\n> Found {{x}}.\n> So it is.", PARAMETERS, opening, "## Next", ">1 / 0")
    run_chapter("one", {}, tmp_path / "out")
    page = (tmp_path / "out" / "one.html").read_text(encoding="utf-8")
    assert page.count("The rest of this chapter is skipped") == 1
    assert "Next" not in page and "So it is" not in page


def test_a_section_names_its_data_as_real_or_simulated(capsys):
    page = open_page("demo")
    page.uses("some samples")
    page.uses("a paper's table", simulated=False)
    said = capsys.readouterr().out
    assert "Simulated data: some samples." in said
    assert "Real data: a paper" in said
    with pytest.raises(SectionSkipped, match="has no 'stains'"):
        page.also("demo", "stains")


@pytest.mark.parametrize(
    ("value", "limits", "message"),
    [
        (0, {"low": 1}, "'top' must be at least 1, not 0"),
        ([1, 9], {"low": 1, "high": 5}, "at least 1 and at most 5, not 9"),
        (float("nan"), {}, "must be finite"),
        (["a"], {"fewest": 2}, "needs at least 2 values, not 1"),
        (["a", "a"], {}, "holds 'a' twice"),
        ("bb", {"among": ["b"]}, "Did you mean 'b'"),
    ],
)
def test_a_bad_parameter_value_gets_a_plain_message(value, limits, message):
    with pytest.raises(InputError, match=message):
        check("top", value, **limits)
