import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from deconbook.runner import sources


def make_cell(cell):
    text, *tags = [cell] if isinstance(cell, str) else cell
    make = new_code_cell if text.startswith(">") else new_markdown_cell
    return make(text.removeprefix(">"), metadata={"tags": tags})


@pytest.fixture
def add_chapter(tmp_path, monkeypatch):
    """Make chapters in a folder of their own. A cell that starts with '>' is code; a pair is a cell and its tag."""
    folder = tmp_path / "notebooks"
    folder.mkdir()
    monkeypatch.setattr(sources, "NOTEBOOKS", folder)

    def add(name, title, parameters, *cells):
        first = [new_markdown_cell(title), new_code_cell(parameters, metadata={"tags": ["parameters"]})]
        nbformat.write(new_notebook(cells=first + list(map(make_cell, cells))), folder / f"{name}.ipynb")

    return add
