"""The download registry, and the cache that its files go into."""

import csv
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from http import HTTPStatus
from pathlib import Path

from deconbook.core.errors import InputError, unknown
from deconbook.core.paths import DATA

_TIMEOUT = (10, 60)
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Download:
    """One row of ``data/downloads.tsv``. The checksum and size are empty where nobody has published them."""

    file: str
    url: str
    sha256: str = ""
    bytes: str = ""
    licence: str = ""
    citation: str = ""


@cache
def registry() -> dict[str, Download]:
    """Give every file that can be downloaded, by its path within the cache."""
    with (DATA / "downloads.tsv").open(encoding="utf-8", newline="") as table:
        return {row["file"]: Download(**row) for row in csv.DictReader(table, delimiter="\t")}


def cache_folder() -> Path:
    """Give ``$DECONBOOK_DATA``, or else the user's cache folder."""
    if chosen := os.environ.get("DECONBOOK_DATA"):
        return Path(chosen).expanduser().resolve()
    import pooch

    return pooch.os_cache("deconbook")


def is_cached(name: str) -> bool:
    """Say whether a registered file is on this machine. Nothing is read or downloaded."""
    return (cache_folder() / _entry(name).file).is_file()


def fetch_file(name: str) -> Path:
    """Give the local path of a registered file, downloading it unless a sound copy is at hand."""
    import pooch

    entry = _entry(name)
    path = cache_folder() / name
    recorded = _beside(path, "sha256")
    pooch.get_logger().setLevel("WARNING")
    try:
        checksum = entry.sha256 or (recorded.read_text() if recorded.is_file() and path.is_file() else None)
        first_sight = checksum is None and not path.is_file()
        pooch.retrieve(entry.url, checksum, path.name, path.parent, downloader=partial(_download, entry, path))
        if first_sight:
            recorded.write_text(pooch.file_hash(str(path)))
            warnings.warn(f"{name} has no published checksum, so its content is unverified.", stacklevel=2)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name} is {'damaged' if path.is_file() else 'not'} in {cache_folder()}, and could not be downloaded "
            f"from {entry.url}: {_cause(error)}. Try again when that is put right."
        ) from error
    return path


def _entry(name: str) -> Download:
    if name not in registry():
        raise unknown("download", name, registry())
    return registry()[name]


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f"{path.name}.{suffix}")


def _cause(error: Exception) -> str:
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.RequestException):
        return "there is no connection, or it broke"
    if isinstance(error, OSError):
        return "the folder cannot be written to, or is full"
    return str(error) if isinstance(error, InputError) else "what arrived has the wrong checksum"


def _download(entry: Download, path: Path, url: str, output: str, _: object) -> None:
    """Continue the partial file, and hand it to pooch, which checks it before it enters the cache."""
    import requests
    from tqdm import tqdm

    part = _beside(path, "part")
    version = _beside(path, "version")
    tag = version.read_text() if version.is_file() else ""
    # With no checksum, only the server's version tag shows that two pieces belong to one file.
    start = part.stat().st_size if part.is_file() and (entry.sha256 or tag) else 0
    headers = {"Accept-Encoding": "identity"}
    if start:
        headers |= {"Range": f"bytes={start}-"} | ({"If-Range": tag} if tag else {})
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as response:
        if start and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            part.unlink()
            return _download(entry, path, url, output, None)
        response.raise_for_status()
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise InputError("the server sent a web page in place of the file")
        start = start if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
        total = start + int(response.headers.get("Content-Length", 0))
        bar = tqdm(desc=path.name, total=total, initial=start, unit="B", unit_scale=True, delay=1, disable=None)
        with bar, part.open("ab" if start else "wb") as file:
            version.write_text(response.headers.get("ETag", response.headers.get("Last-Modified", "")))
            for chunk in response.iter_content(_CHUNK):
                bar.update(file.write(chunk))
    if not entry.sha256:
        _check_whole(entry, part.stat().st_size, response.headers)
    version.unlink()
    part.replace(output)
    return None


def _check_whole(entry: Download, size: int, headers: Mapping[str, str]) -> None:
    """Refuse a file that may be cut off. With no checksum, only its size or a last chunk shows where it ends."""
    whole = entry.bytes or headers.get("Content-Range", "").partition("/")[2] or headers.get("Content-Length", "")
    if not size or (whole.isdigit() and size != int(whole)):
        raise InputError(f"{size:,} bytes arrived, which is not the whole file")
    if not whole.isdigit() and "chunked" not in headers.get("Transfer-Encoding", ""):
        raise InputError("the server does not say where the file ends, so save it into that folder yourself")
