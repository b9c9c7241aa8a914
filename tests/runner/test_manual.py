import re

import numpy as np

from deconbook.cli import build_parser
from deconbook.core.paths import PROJECT
from deconbook.methods import apply
from deconbook.methods.registry import all_methods
from deconbook.runner.generated import generated_pages


def first_example(page):
    names = {}
    exec(re.search(r"```python\n(.*?)```", (PROJECT / "book" / page).read_text(encoding="utf-8"), re.DOTALL)[1], names)
    return names


def test_the_quick_start_example_runs():
    np.testing.assert_allclose(first_example("quick_start.md")["estimate"].proportions.sum(axis=1), 1)


def test_the_example_of_a_new_method_runs(sim7, monkeypatch):
    usual = apply.deconvolve(sim7.bulk, sim7.reference, method="hspe").proportions
    record = first_example("extending.md")["METHOD"]
    monkeypatch.setattr(apply, "get_method", lambda _: record)
    plain = apply.deconvolve(sim7.bulk, sim7.reference, method="plain", power=1).proportions
    assert plain.stack().corr(usual.stack()) > 0.9


def test_generated_pages_carry_every_method_option_caveat_and_command():
    pages = generated_pages(build_parser())
    for name, record in all_methods().items():
        assert f"(methods/{name}.md)" in pages["methods.md"]
        assert all(text in pages[f"methods/{name}.md"] for text in ("$$", record.caveat, *record.options)), name
    assert all(f"## `{name}`" in pages["commands.md"] for name in ("run", "markers", "chapter", "build", "fetch"))
    assert "--cell-sizes" in pages["commands.md"]
    assert "`db.find_markers(reference, gene_set='mean-ratio-top25', *, among=None)`" in pages["api.md"]
