"""``deconbook app``, used in a browser."""

import http.client
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace
from zipfile import ZipFile

import anndata
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from deconbook.app.workspace import MOST_BYTES
from deconbook.cli import main

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
PATIENCE = 120
AWKWARD = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    temporary = tmp_path_factory.mktemp("app")
    environment = os.environ | {"TMPDIR": str(temporary), "BROWSER": "true"}
    command = [sys.executable, "-m", "deconbook", "app"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        address, port = re.search(r"(http://127\.0\.0\.1:(\d+)/)", server.stdout.readline()).groups()
        yield SimpleNamespace(address=address, port=int(port), temporary=temporary)
        server.terminate()
    assert list(temporary.iterdir()) == []


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture
def new_tab(app, browser):
    """Open tabs. The test fails if one asks for another host, opens a dialog, or has a script that fails."""
    faults = []
    context = browser.new_context()
    context.set_default_timeout(PATIENCE * 1000)
    expect.set_options(timeout=PATIENCE * 1000)
    context.route(
        lambda url: not url.startswith(app.address), lambda route: (faults.append(route.request.url), route.abort())
    )

    def open_tab():
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("dialog", faults.append)
        tab.goto(app.address)
        expect(tab.locator("#about_reference")).to_contain_text("first use")
        return tab

    yield open_tab
    context.close()
    assert not faults


@pytest.fixture
def files(sim7, tmp_path):
    bulk = sim7.bulk.values.iloc[:, :8]
    bulk.to_csv(tmp_path / "my counts.csv")
    sim7.reference.signature().to_csv(tmp_path / "signature.csv")
    columns = {"state": ["Control", "Case"] * 4, AWKWARD: [61, 70, 55, 58, 80, 66, 49, 72]}
    pd.DataFrame(columns | {"tube": bulk.columns}).to_csv(tmp_path / "samples.csv", index=False)
    return tmp_path


def upload(tab, **paths):
    tab.select_option("#reference", "upload")
    for name, path in paths.items():
        tab.set_input_files(f"#{name}", path)
        expect(tab.locator(f"#{name}_progress")).to_contain_text("Upload complete")


def download(tab):
    with tab.expect_download() as started:
        tab.click("#download[href*=session]")
    return ZipFile(io.BytesIO(started.value.path().read_bytes()))


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_bad_file_and_then_a_good_one_give_the_command_lines_tables(new_tab, files, monkeypatch):
    (files / "bad.csv").write_text(f"gene,a\n{AWKWARD},-1\nB,2\n")
    tab = new_tab()
    upload(tab, bulk=files / "bad.csv", atlas=files / "signature.csv", samples=files / "samples.csv")
    tab.click("#run")
    expect(tab.locator("#status .alert-danger")).to_contain_text("bad.csv")

    upload(tab, bulk=files / "my counts.csv")
    tab.select_option("#group", "state")
    tab.get_by_role("checkbox", name=AWKWARD).check()
    tab.click("#run")
    expect(tab.frame_locator("#report").locator("#answer")).to_contain_text("Between groups")
    archive = download(tab)
    program, *arguments = shlex.split(archive.read("command.txt").decode())
    assert f"--covariate={AWKWARD}" in arguments
    monkeypatch.chdir(files)
    assert main(arguments) == 0
    tables = sorted((files / arguments[-1]).glob("*.tsv"))
    assert {"groups.tsv", "ballast.tsv"} <= {path.name for path in tables}
    assert [path.name for path in tables if archive.read(path.name) != path.read_bytes()] == []
    assert {"report.html", "methods.md", "figures/groups.pdf"} <= set(archive.namelist())


def test_two_tabs_run_at_once_and_one_is_asked_a_question(new_tab, files, sim7):
    atlas = anndata.read_h5ad(sim7.folder / "reference.h5ad")[::4].copy()
    types = atlas.obs.pop("cell_type")
    atlas.obs = atlas.obs[[]].assign(fine=types, coarse=types.isin(["Excit", "Inhib"]).map({True: "N", False: "Glia"}))
    atlas.write_h5ad(files / "atlas.h5ad")
    asked = new_tab()
    example = new_tab()
    upload(asked, bulk=files / "my counts.csv", atlas=files / "atlas.h5ad")
    asked.click("#run")
    example.click("#example")
    expect(asked.locator("#choice-label")).to_contain_text("--cell-type")
    asked.get_by_role("radio", name="coarse").check()
    asked.click("#answer")
    shares = pd.read_csv(download(asked).open("ballast.tsv"), sep="\t", index_col=0)
    assert (sorted(shares), len(shares)) == (["Glia", "N"], 8)
    expect(example.frame_locator("#report").locator("main")).to_contain_text("simulated_counts.tsv")
    assert len(pd.read_csv(download(example).open("ballast.tsv"), sep="\t")) == 106


def test_closing_a_tab_during_a_run_stops_it_and_removes_its_files(app, new_tab, files):
    def held():
        return [name for _, _, names in os.walk(app.temporary) for name in names]

    tab = new_tab()
    upload(tab, bulk=files / "my counts.csv", atlas=files / "signature.csv")
    tab.click("#run")
    expect(tab.locator("#progress")).to_be_visible()
    assert "my counts.csv" in held()
    tab.close()
    wait_until(lambda: not held())
    new_tab()
    assert not held()


def test_the_page_cannot_name_a_path_or_send_a_python_file(new_tab, files):
    (files / "numpy.py").write_text("raise SystemExit")
    tab = new_tab()
    upload(tab, bulk=files / "numpy.py", atlas=files / "signature.csv")
    tab.click("#run")
    expect(tab.locator("#status")).to_contain_text("data files only")
    tab.evaluate("path => Shiny.setInputValue('reference', path)", str(files))
    tab.click("#run")
    expect(tab.locator("#status")).to_contain_text("pick a built-in")
    forged = [{"name": "a.csv", "datapath": str(files / "my counts.csv")}]
    tab.evaluate("uploads => Shiny.setInputValue('bulk', uploads)", forged)
    expect(tab.locator("#shiny-disconnected-overlay")).to_be_attached()


WEBSOCKET = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
WEBSOCKET["Sec-WebSocket-Key"] = "A" * 22 + "=="


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/", {}, 200),
        ("/", {"Host": "other.invalid"}, 403),
        ("/", {"Origin": "http://other.invalid"}, 403),
        ("/", {"Origin": "http://127.0.0.1:1"}, 403),
        ("/websocket/", WEBSOCKET, 101),
        ("/websocket/", WEBSOCKET | {"Origin": "null"}, 403),
        ("/", {"Content-Length": str(MOST_BYTES + 1)}, 413),
    ],
)
def test_only_the_apps_own_requests_are_answered(app, path, headers, status):
    connection = http.client.HTTPConnection("127.0.0.1", app.port, timeout=PATIENCE)
    connection.request("GET", path, headers=headers)
    assert connection.getresponse().status == status
    connection.close()
