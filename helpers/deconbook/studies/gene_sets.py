"""Gene sets in the GMT format."""

from pathlib import Path

from deconbook.core.errors import InputError
from deconbook.io.limits import existing, reading


def read_gene_sets(path: Path) -> dict[str, list[str]]:
    """Read one set per line: its name, a description and then its genes, parted by tabs."""
    with reading(existing(path), "gene sets", UnicodeDecodeError):
        rows = [line.split("\t") for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    if not rows or any(len(row) < 3 for row in rows):
        raise InputError(f"{path.name} is not a GMT file: each line needs a name, a description and genes, with tabs.")
    return {name: [gene for gene in genes if gene] for name, _, *genes in rows}
