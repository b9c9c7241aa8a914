import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from deconbook.runner import chapters


@pytest.fixture
def add_chapter(tmp_path, monkeypatch):
    """Make chapters in a folder of their own. A cell that starts with '>' is code."""
    folder = tmp_path / "notebooks"
    folder.mkdir()
    monkeypatch.setattr(chapters, "NOTEBOOKS", folder)

    def add(name, title, parameters, *cells):
        first = [new_markdown_cell(title), new_code_cell(parameters, metadata={"tags": ["parameters"]})]
        rest = [new_code_cell(cell[1:]) if cell.startswith(">") else new_markdown_cell(cell) for cell in cells]
        nbformat.write(new_notebook(cells=first + rest), folder / f"{name}.ipynb")

    return add
