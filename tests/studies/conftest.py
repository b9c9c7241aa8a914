"""A loopback server, and the full-size studies pointed at the small files that ``full_size/write.R`` made."""

import hashlib
import re
import shutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from deconbook.core.paths import DATA
from deconbook.studies import downloads
from deconbook.studies.study import load_study

FULL_SIZE = Path(__file__).parent / "full_size"
STAND_INS = {"measured": "supplied/imaging.tsv", "gene_sets": "supplied/sets.gmt"}


class Handler(BaseHTTPRequestHandler):
    """Serves ``server.files`` with ranges and version tags, and hangs up after ``server.cut_at`` bytes."""

    def do_GET(self):
        server, name = self.server, self.path[1:]
        server.requests.append((name, self.headers.get("Range")))
        if name not in server.files:
            return self.send_error(404)
        content = server.files[name]
        tag = f'"{hashlib.sha256(content).hexdigest()}"'
        resumes = server.ranges and "Range" in self.headers and self.headers.get("If-Range", tag) == tag
        start = int(self.headers["Range"][6:-1]) if resumes else 0
        if start >= len(content):
            return self.send_error(416)
        self.send_response(206 if resumes else 200)
        self.send_header("Content-Length", len(content) - start)
        self.send_header("Content-Type", server.content_type)
        self.send_header("ETag", tag)
        self.end_headers()
        return self.wfile.write(content[start : server.cut_at])

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, registry):
        super().__init__(("127.0.0.1", 0), Handler)
        self.registry, self.files, self.requests = registry, {}, []
        self.cut_at, self.ranges, self.content_type = None, True, "application/octet-stream"

    def offer(self, name, content, *, checked=True):
        self.files[name] = content
        checksum = hashlib.sha256(content).hexdigest() if checked else ""
        self.registry[name] = replace(
            self.registry.get(name, downloads.Download(name, "")), url=self.url(name), sha256=checksum
        )

    def url(self, name):
        return f"http://127.0.0.1:{self.server_port}/{name}"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Point every registered download at a loopback server, and the cache at an empty folder."""
    monkeypatch.setenv("DECONBOOK_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    downloads.registry.cache_clear()
    with Server(downloads.registry()) as running:
        running.registry.update({name: replace(row, url=running.url(name)) for name, row in running.registry.items()})
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()
    downloads.registry.cache_clear()


@pytest.fixture
def full_size_server(server):
    """Serve the small files under the full-size names, with a checksum where the real file has one."""
    for name, row in list(server.registry.items()):
        if (FULL_SIZE / name).is_file():
            server.offer(name, (FULL_SIZE / name).read_bytes(), checked=bool(row.sha256))
    return server


@pytest.fixture(scope="session")
def small_studies(tmp_path_factory):
    """Give a folder with dlpfc.toml, gtex.toml and asd.toml, as shipped but on small local files.

    Any chapter runs on one of them, in any process: ``run_chapter(name, {"study": str(folder / "dlpfc.toml")}, out)``.
    """
    folder = shutil.copytree(FULL_SIZE, tmp_path_factory.mktemp("studies") / "small")
    for shipped in (DATA / "studies").glob("*.toml"):
        text = shipped.read_text(encoding="utf-8").replace("download =", "file =")
        for role, file in STAND_INS.items():
            text = text.replace(f'{role} = {{ study = "public" }}', f'{role} = "{file}"')
        text = text.replace('study = "dlpfc"', 'study = "dlpfc.toml"')
        text = text.replace('cell_sizes = { study = "public" }', 'cell_sizes = { study = "demo" }')
        text = re.sub(r'.*(study = "public"|multibrain).*\n', "", text)
        (folder / shipped.name).write_text(f"simulated = true\n{text}", encoding="utf-8")
    return folder


@pytest.fixture(scope="session")
def demo():
    return load_study("demo")


@pytest.fixture(scope="session")
def public():
    study = load_study("public")
    if not study.at_hand():
        pytest.skip("the public files are not here: deconbook fetch public")
    return study
