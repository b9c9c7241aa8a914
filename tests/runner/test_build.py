import re

import pytest

from deconbook.core.errors import InputError
from deconbook.methods.registry import all_methods
from deconbook.runner import build
from deconbook.runner.catalogue import catalogue
from deconbook.runner.generated import generated_pages
from deconbook.runner.store import store_outputs

FIGURE = (
    ">import matplotlib.pyplot as plt\nfrom deconbook.plots.display import show_figure\n"
    "plt.plot([0, 1])\nshow_figure('A line', name='leaderboard-figure')"
)


@pytest.fixture
def small_book(add_chapter, tmp_path, monkeypatch):
    """A book with the real configuration, one chapter on demo, and one on data that is not at hand."""
    project = tmp_path / "project"
    (project / "book" / "static").mkdir(parents=True)
    for name in (
        "_config.yml",
        "book/references.bib",
        "book/glossary.md",
        "book/bibliography.md",
        "book/static/favicon.svg",
    ):
        (project / name).write_bytes((build.PROJECT / name).read_bytes())
    (project / "_toc.yml").write_text(
        "format: jb-book\nroot: book/index\nchapters:\n- glob: notebooks/*\n- glob: book/[bcg]*"
    )
    (project / "book" / "chapters.md").write_text("# Chapters")
    (project / "book" / "index.md").write_text("# Front\n\n```{glue:figure} leaderboard-figure\n```\n")
    monkeypatch.setattr(build, "PROJECT", project)
    monkeypatch.setenv("DECONBOOK_DATA", str(tmp_path / "no data"))
    add_chapter("leaderboard", "# Board", "study = 'public'", FIGURE)
    store_outputs("leaderboard")
    add_chapter("fresh", "# Fresh\n$x^2$ by {term}`RMSE`", "study = 'demo'", ">print(6 * 7, study)")
    return project


def test_a_build_executes_what_it_can_and_says_what_it_could_not(small_book, tmp_path, capsys):
    out = tmp_path / "site"
    out.mkdir()
    (out / "mine.txt").write_text("kept")
    build.build_book(None, out)
    fresh, board = (out / "notebooks" / name for name in ("fresh.html", "leaderboard.html"))
    assert "42 demo" in fresh.read_text(encoding="utf-8")
    assert "glossary.html#term-RMSE" in fresh.read_text(encoding="utf-8")
    (download,) = re.findall(r'href="(\.\./_downloads/[^"]+)"', fresh.read_text(encoding="utf-8"))
    assert "deconbook chapter fresh" in (fresh.parent / download).read_text(encoding="utf-8")
    assert "<msup>" in fresh.read_text(encoding="utf-8")
    assert not re.search(r"<script[^>]*mathjax", fresh.read_text(encoding="utf-8"), re.IGNORECASE)
    assert all(text in board.read_text(encoding="utf-8") for text in ('alt="A line"', "deconbook fetch public"))
    assert "leaderboard: rendered from stored outputs" in capsys.readouterr().out
    assert (out / "index.html").exists()
    assert (out / "mine.txt").read_text() == "kept"
    assert not (tmp_path / "no data").exists()


def test_a_warning_fails_the_build_and_leaves_no_site(small_book, tmp_path):
    (small_book / "book" / "index.md").write_text("# Front\n\n{doc}`nowhere`\n")
    with pytest.raises(RuntimeError, match="nowhere"):
        build.build_book(None, tmp_path / "site")
    assert not (tmp_path / "site").exists()


def test_a_study_that_is_not_at_hand_is_refused_with_the_command(tmp_path, monkeypatch):
    monkeypatch.setenv("DECONBOOK_DATA", str(tmp_path / "no data"))
    with pytest.raises(InputError, match="deconbook fetch public"):
        build.build_book("public", tmp_path / "site")


def test_the_methods_pages_carry_every_method_option_and_caveat():
    pages = generated_pages()
    for name, record in all_methods().items():
        assert f"(methods/{name}.md)" in pages["methods.md"]
        assert all(text in pages[f"methods/{name}.md"] for text in ("$$", record.caveat, *record.options)), name


def test_the_list_keeps_names_apart_and_describes_each_reference():
    text = catalogue()
    assert re.search(r"^  velmeshev-clusters  \S", text, re.MULTILINE)
    entry = re.search(r"^  cerebellum .*?(?=^  \S)", text, re.MULTILINE | re.DOTALL)[0]
    assert all(fact in entry for fact in ("Region: cerebellum", "Species: human", "Platform: ", "Granule", "Xu 2018"))
