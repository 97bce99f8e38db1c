import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pooch.core
import pytest

from cnnlab.core.errors import UserError
from cnnlab.download import fetch
from cnnlab.download.source import Source
from support.projects import find_free_port

CONTENT = bytes(range(256)) * 100
BODIES = {"valid": CONTENT, "truncated": CONTENT[:99], "corrupt": CONTENT[::-1]}


class FaultInjectionHandler(BaseHTTPRequestHandler):
    """The first path component selects the behavior."""

    def do_GET(self):
        behavior = self.path.split("/")[1]
        self.server.requests.append(behavior)
        if behavior == "flaky":
            behavior = "truncated" if self.server.requests.count("flaky") == 1 else "valid"
        if behavior == "forbidden":
            self.send_error(403)
        elif behavior == "stalled":
            self.server.stopped.wait()
        else:
            self.send_response(200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(BODIES[behavior])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(pooch.core, "time", SimpleNamespace(sleep=lambda _: None))
    monkeypatch.setattr(fetch, "TIMEOUT_SECONDS", 0.3)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), FaultInjectionHandler) as server:
        server.requests, server.stopped = [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.stopped.set()
        server.shutdown()


def fetch_content(directory, *urls):
    files = {"a.bin": hashlib.sha256(CONTENT).hexdigest()}
    source = Source(title="", credit="", licence="", format="idx", files=files, urls=list(urls))
    return fetch.fetch_file("toy", source, "a.bin", directory / "cache/toy").read_bytes()


def test_mirrors_are_tried_in_order_until_the_checksum_matches(server, tmp_path):
    behaviors = ["forbidden", "truncated", "corrupt", "stalled", "valid"]
    assert fetch_content(tmp_path, *(f"{server.url}/{name}/" for name in behaviors)) == CONTENT
    assert list(dict.fromkeys(server.requests)) == behaviors


def test_incomplete_transfer_is_retried(server, tmp_path):
    assert fetch_content(tmp_path, f"{server.url}/flaky/") == CONTENT


def test_failure_lists_each_url_and_leaves_no_file(server, tmp_path):
    causes = {
        f"{server.url}/forbidden/": "HTTP 403",
        f"{server.url}/truncated/": "incomplete transfer",
        f"{server.url}/corrupt/": "checksum mismatch",
        f"{server.url}/stalled/": "timed out",
        f"http://127.0.0.1:{find_free_port()}/": "connection failed",
    }
    with pytest.raises(UserError) as error:
        fetch_content(tmp_path, *causes)
    for url, cause in causes.items():
        assert f"{url}: {cause}" in str(error.value)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []

    cache_directory = tmp_path / "cache/toy"
    assert f"Put the file in {cache_directory}" in str(error.value)
    (cache_directory / "a.bin").write_bytes(CONTENT)
    assert fetch_content(tmp_path, *causes) == CONTENT


def test_corrupt_cached_file_is_downloaded_again(server, tmp_path):
    fetch_content(tmp_path, f"{server.url}/valid/")
    (tmp_path / "cache/toy/a.bin").write_bytes(b"corrupt")
    assert fetch_content(tmp_path, f"{server.url}/valid/") == CONTENT


def test_cnnlab_mirror_takes_precedence_as_url_or_directory(server, tmp_path, monkeypatch):
    monkeypatch.setenv("CNNLAB_MIRROR", f"{server.url}/valid")
    assert fetch_content(tmp_path / "first", f"{server.url}/forbidden/") == CONTENT
    monkeypatch.setenv("DVC_ROOT", str(tmp_path / "first"))
    monkeypatch.setenv("CNNLAB_MIRROR", "cache")
    assert fetch_content(tmp_path / "second", f"{server.url}/forbidden/") == CONTENT
    assert server.requests == ["valid"]


def test_mirror_password_is_redacted(server, tmp_path, monkeypatch):
    monkeypatch.setenv("CNNLAB_MIRROR", server.url.replace("//", "//me:secret@") + "/forbidden")
    with pytest.raises(UserError, match="HTTP 403") as error:
        fetch_content(tmp_path)
    assert "secret" not in str(error.value)
