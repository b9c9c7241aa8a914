"""Imports run one way."""

import ast
from graphlib import TopologicalSorter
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
    "plots",
    "runner",
    "pipeline",
    "app",
    "cli",
    "__main__",
]
PACKAGE = Path(deconbook.__file__).parent
# The package's own __init__ only names what the layers offer.
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py" and "_project" not in path.parts
}


def imported(path):
    """Name the modules of the package that a file imports, also inside its functions."""
    names = []
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in ("db", "deconbook"):
            assert node.attr not in deconbook.__all__, f"{path} takes {node.attr} from the top, and hides its layer"
    ours = {name.removeprefix("deconbook.") for name in names if name.startswith("deconbook.")} - {"__version__"}
    return {name if name in MODULES else name.rpartition(".")[0] for name in ours}


IMPORTS = {name: imported(path) for name, path in MODULES.items()}


def layer(module):
    return LAYERS.index(module.partition(".")[0])


def test_no_layer_imports_a_higher_one():
    assert not [
        (module, other) for module, others in IMPORTS.items() for other in others if layer(other) > layer(module)
    ]


def test_there_is_no_import_cycle():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(MODULES)
