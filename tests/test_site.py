"""The built book in a browser, served from loopback with every other request blocked.

The site is read from $DECONBOOK_SITE, or else from _build/html, where `make book` leaves it.
"""

import os
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import unquote, urldefrag

import pytest
from playwright.sync_api import expect, sync_playwright

SITE = Path(os.environ.get("DECONBOOK_SITE", Path(__file__).parents[1] / "_build" / "html"))
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
PHONE, DESKTOP = {"width": 375, "height": 720}, {"width": 1300, "height": 900}
SURVEY = """() => ({
    links: [...document.querySelectorAll('a[href]')].map(link => link.href),
    ids: [...document.querySelectorAll('[id]')].map(element => element.id),
    images: [...document.querySelectorAll('article img')].map(image => [image.naturalWidth, image.alt]),
    formulas: [...document.querySelectorAll('math')].map(math => [math.clientWidth, math.textContent]),
    prose: [...document.querySelectorAll('article p')].map(paragraph => {
        const copy = paragraph.cloneNode(true);
        copy.querySelectorAll('code, math').forEach(part => part.remove());
        return copy.textContent;
    }).join(' '),
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
})"""

pytestmark = [
    pytest.mark.skipif(not (SITE / "index.html").exists(), reason="the book is not built"),
    pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH"),
]


class SilentHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def address():
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SilentHandler, directory=SITE)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def page(address):
    """A browser tab. The test fails if it asks for another host or a missing file, or if a script fails."""
    faults = []
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        flags = [*QUIET.split(), "--disable-sync", *(["--no-sandbox"] if as_root else [])]
        tab = playwright.chromium.launch(executable_path=CHROMIUM, args=flags).new_page(viewport=DESKTOP)
        tab.route(
            lambda url: not url.startswith(address), lambda route: (faults.append(route.request.url), route.abort())
        )
        tab.on("response", lambda response: response.status < 400 or faults.append(response.url))
        tab.on("pageerror", lambda error: faults.append(f"{tab.url}: {error}"))
        yield tab
    assert not faults


def test_navigation_leads_from_the_front_page_through_the_chapters(page, address):
    page.goto(address)
    expect(page.locator("article img")).to_have_count(1)
    page.locator(".bd-sidebar-primary a[href$='notebooks/markers.html']").click()
    expect(page.locator("article h1")).to_contain_text("mark a cell type")
    page.locator("a.right-next").click()
    page.wait_for_url("**/notebooks/six_methods.html")
    page.set_viewport_size(PHONE)
    page.locator("button.primary-toggle:visible").click()
    page.locator("a[href$='book/glossary.html']:visible").first.click()
    expect(page.locator("article h1")).to_contain_text("Glossary")


def test_a_wide_table_says_that_it_scrolls_and_keeps_its_row_labels(page, address):
    page.set_viewport_size(PHONE)
    page.goto(f"{address}notebooks/imaging.html")
    table = page.locator(".page-table", has_text="Mean sequenced")
    cue = "table => parseFloat(getComputedStyle(table, '::before').height)"
    assert table.evaluate(cue) > 0
    label = table.locator("td").first
    left = label.bounding_box()["x"]
    table.evaluate("table => { table.scrollLeft = 1000 }")
    assert label.bounding_box()["x"] == pytest.approx(left, abs=1)
    page.set_viewport_size(DESKTOP)
    page.reload()
    assert table.evaluate(cue) == 0


def test_the_reference_pages_hold_the_commands_and_the_api(page, address):
    page.goto(f"{address}book/commands.html")
    expect(page.locator("article")).to_contain_text("--cell-sizes")
    page.goto(f"{address}book/api.html")
    expect(page.locator("[id='deconbook.find_markers']")).to_contain_text("mean-ratio-top25")


def test_search_finds_a_method(page, address):
    page.goto(f"{address}book/glossary.html")
    page.locator(".search-button-field:visible").first.click()
    page.locator("input[type=search]:visible").fill("BayesPrism")
    page.keyboard.press("Enter")
    page.locator("#search-results a[href*='methods/bayesprism.html']").first.click()
    expect(page.locator("article h1")).to_contain_text("BayesPrism")


def test_every_page_has_working_links_images_and_formulas_and_fits_a_phone(page, address):
    page.set_viewport_size(PHONE)
    pages, faults = {}, []
    for path in sorted([*SITE.glob("book/**/*.html"), *SITE.glob("notebooks/*.html")]):
        name = path.relative_to(SITE).as_posix()
        page.goto(address + name)
        pages[name] = page.evaluate(SURVEY)
    for name, found in pages.items():
        for target, anchor in (urldefrag(link[len(address) :]) for link in found["links"] if link.startswith(address)):
            lost = anchor and target in pages and unquote(anchor) not in pages[target]["ids"]
            faults += [(name, "link", target, anchor)] if lost or not (SITE / target).exists() else []
        faults += [(name, "image", alt) for width, alt in found["images"] if not width or " " not in alt]
        faults += [(name, "formula", text) for width, text in found["formulas"] if not width or "\\" in text]
        faults += [
            (name, "raw markup", mark) for mark in ("$$", "\\", "{glue", "{cite", "{{") if mark in found["prose"]
        ]
        faults += [(name, "wider than the screen")] if found["overflow"] > 0 else []
        faults += [(name, "no equation")] if "/methods/" in name and not found["formulas"] else []
    assert len(pages) > 40
    assert not faults
