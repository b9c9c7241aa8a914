import random
import re
from dataclasses import replace

import pytest

from deconbook.core.errors import InputError
from deconbook.studies.downloads import cache_folder, fetch_file, is_cached, registry

CONTENT = random.Random(0).randbytes(300_000)
NAME = "some/file.bin"


def cached_files():
    return sorted(path.name for path in cache_folder().rglob("*") if path.is_file())


def break_off(server, **options):
    server.offer(NAME, CONTENT, **options)
    server.cut_at = 200_000
    with pytest.raises(InputError, match="no connection, or it broke"):
        fetch_file(NAME)
    assert not is_cached(NAME)
    server.cut_at = None


def test_a_file_is_downloaded_once(server):
    server.offer(NAME, CONTENT)
    assert not is_cached(NAME)
    assert fetch_file(NAME) == fetch_file(NAME) == cache_folder() / NAME
    assert fetch_file(NAME).read_bytes() == CONTENT
    assert server.requests == [(NAME, None)]
    assert cached_files() == ["file.bin"]


def test_a_broken_download_resumes(server):
    break_off(server)
    assert fetch_file(NAME).read_bytes() == CONTENT
    assert 100_000 < int(server.requests[-1][1][6:-1]) <= 200_000
    assert cached_files() == ["file.bin"]


def test_a_server_without_ranges_starts_again(server):
    break_off(server)
    server.ranges = False
    assert fetch_file(NAME).read_bytes() == CONTENT


def test_a_partial_file_that_is_too_long_starts_again(server):
    break_off(server)
    (cache_folder() / f"{NAME}.part").write_bytes(CONTENT * 2)
    assert fetch_file(NAME).read_bytes() == CONTENT


def test_a_corrupt_download_never_enters_the_cache(server):
    server.offer(NAME, CONTENT)
    server.files[NAME] = CONTENT[::-1]
    with pytest.raises(InputError, match="wrong checksum"):
        fetch_file(NAME)
    assert cached_files() == []
    server.files[NAME] = CONTENT
    assert fetch_file(NAME).read_bytes() == CONTENT


def test_a_damaged_copy_is_replaced(server):
    server.offer(NAME, CONTENT)
    fetch_file(NAME).write_bytes(b"damaged")
    assert fetch_file(NAME).read_bytes() == CONTENT


def test_a_file_with_no_checksum_is_called_unverified_and_then_guarded(server):
    server.offer(NAME, CONTENT, checked=False)
    with pytest.warns(UserWarning, match="unverified"):
        fetch_file(NAME).write_bytes(b"damaged")
    assert fetch_file(NAME).read_bytes() == CONTENT


@pytest.mark.filterwarnings("ignore:.*unverified")
def test_pieces_of_two_versions_are_not_joined(server):
    break_off(server, checked=False)
    server.files[NAME] = CONTENT[::-1]
    assert fetch_file(NAME).read_bytes() == CONTENT[::-1]


@pytest.mark.parametrize(("sized", "message"), [(True, "not the whole file"), (False, "where the file ends")])
def test_a_cut_that_the_connection_does_not_show_is_not_cached(sized, message, server, monkeypatch):
    server.offer(NAME, CONTENT, checked=False)
    server.registry[NAME] = replace(server.registry[NAME], bytes=str(len(CONTENT)) if sized else "")
    server.cut_at = 200_000
    monkeypatch.setattr(server.RequestHandlerClass, "send_header", lambda *_: None)
    with pytest.raises(InputError, match=message):
        fetch_file(NAME)
    assert not is_cached(NAME)


def test_a_web_page_is_not_taken_for_the_file(server):
    server.offer(NAME, b"<html>Sign in</html>", checked=False)
    server.content_type = "text/html; charset=utf-8"
    with pytest.raises(InputError, match="web page"):
        fetch_file(NAME)
    assert cached_files() == []


def test_a_failure_names_its_cause(server):
    with pytest.raises(InputError, match="404"):
        fetch_file("gtex/sample_attributes.txt")
    server.offer(NAME, CONTENT)
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match="no connection"):
        fetch_file(NAME)


def test_a_folder_that_holds_the_file_is_left_untouched(server):
    server.offer(NAME, CONTENT)
    folder = fetch_file(NAME).parent
    before = folder.stat().st_mtime_ns
    fetch_file(NAME)
    assert folder.stat().st_mtime_ns == before


def test_a_cache_that_cannot_be_written_is_named(server):
    server.offer(NAME, CONTENT)
    cache_folder().write_text("a file where the folder should be")
    with pytest.raises(InputError, match="cannot be written"):
        fetch_file(NAME)


def test_an_unknown_name_is_refused():
    with pytest.raises(InputError, match="Unknown download"):
        fetch_file("../elsewhere")


def test_all_but_the_full_size_files_are_pinned_and_all_are_credited():
    for name, row in registry().items():
        assert row.url.startswith("https://") and row.licence and row.citation
        if not name.startswith(("dlpfc/", "gtex/", "asd/")):
            assert re.search(r"/[0-9a-f]{40}/", row.url)
            assert re.fullmatch(r"[0-9a-f]{64}", row.sha256) or "/Human_DLPFC_Deconvolution/" in name
