"""Imports run one way."""

import ast
from pathlib import Path

import deconbook

LAYERS = [
    "core",
    "io",
    "stats",
    "studies",
    "markers",
    "methods",
    "benchmark",
    "experiments",
    "plots",
    "runner",
    "pipeline",
    "cli",
    "__main__",
]
PACKAGE = Path(deconbook.__file__).parent


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_layer_imports_a_higher_one():
    upward = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = LAYERS.index(Path(path.relative_to(PACKAGE).parts[0]).stem)
        allowed = tuple(f"deconbook.{layer}." for layer in LAYERS[: own + 1])
        ours = (name for name in imported(path) if name.startswith("deconbook."))
        upward += [(path.name, name) for name in ours if not f"{name}.".startswith(allowed)]
    assert not upward
