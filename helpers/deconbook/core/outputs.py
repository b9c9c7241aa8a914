"""Write results whole or not at all, and never touch a file that deconbook did not write."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from deconbook.core.errors import InputError, listing

_MANIFEST = ".deconbook.json"


def checksum(path: Path) -> str:
    """Give a file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_folder(out: Path) -> Path:
    """Refuse a place that cannot become a folder, and give the nearest folder to it that exists."""
    nearest = next(path for path in (out.absolute(), *out.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"Cannot write into '{out}': '{nearest}' is a file.")
    return nearest


@contextmanager
def staged(out: Path, job: str = "") -> Iterator[Path]:
    """Give an empty folder whose files move into ``out`` if the block ends well.

    Files that an earlier run of the same ``job`` left, and that nobody has changed since, are removed if this run
    does not write them again. A file that deconbook did not write is never replaced: the move is refused.
    """
    with TemporaryDirectory(prefix=".deconbook-", dir=check_folder(out)) as temporary:
        stage = Path(temporary)
        yield stage
        written = {path.relative_to(stage).as_posix(): checksum(path) for path in stage.rglob("*") if path.is_file()}
        manifest = out / _MANIFEST
        jobs = json.loads(manifest.read_text("utf-8")) if manifest.exists() else {}
        ours = {name for files in jobs.values() for name in files}
        foreign = [name for name in written if (out / name).exists() and name not in ours]
        if foreign := [name for name in foreign if (out / name).is_dir() or checksum(out / name) != written[name]]:
            raise InputError(f"'{out}' holds {listing(foreign)}, which deconbook did not write. Choose another --out.")
        earlier = jobs.get(job, {})
        out.mkdir(parents=True, exist_ok=True)
        # The manifest goes first, so that a run cut off during the moves can be repeated.
        (stage / _MANIFEST).write_text(json.dumps(jobs | {job: earlier | written}), "utf-8")
        (stage / _MANIFEST).replace(manifest)
        for name in written:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).replace(out / name)
        for name in earlier.keys() - written.keys() if job else ():
            path = out / name
            if path.resolve().is_relative_to(out.resolve()) and path.is_file() and checksum(path) == earlier[name]:
                path.unlink()
        if job:
            (stage / _MANIFEST).write_text(json.dumps(jobs | {job: written}), "utf-8")
            (stage / _MANIFEST).replace(manifest)
