import hashlib
import random
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest
from huggingface_hub import constants

from albumen.control import limits
from albumen.models import library, loading
from albumen.models.catalog.resolution import resolve_model
from albumen.models.errors import DownloadCancelled, ModelError, TokenRequired
from albumen.models.runtimes import devices
from albumen.models.weights import store

CONTENT = random.Random(0).randbytes(1_500_000)


class Hub(ThreadingHTTPServer):
    """Serves one file on the loopback interface, with the faults that a test sets."""

    content, content_type = CONTENT, "application/octet-stream"
    token = truncate_at = redirect = status = None
    resumes = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.requests = f"http://127.0.0.1:{self.server_port}", []
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A cancelled download closes the connection."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append(self)
        if hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            self.send_headers(401)
        elif hub.status:
            self.send_headers(hub.status)
        elif hub.redirect:
            self.send_headers(302, Location=hub.redirect + self.path)
        else:
            start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-")) if hub.resumes else 0
            self.send_headers(
                206 if hub.resumes else 200, len(hub.content) - start, **{"Content-Type": hub.content_type}
            )
            self.wfile.write(hub.content[start : hub.truncate_at])

    def send_headers(self, status, length=0, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": length}).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(monkeypatch, publish_weights, tmp_path):
    for name in ("u2net", "rmbg-2.0"):
        publish_weights(name, CONTENT)
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    with Hub() as hub:
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        yield hub


def read_weights(name="u2net"):
    return store.get_weights_path(resolve_model(name, "matte").descriptor).read_bytes()


def ensure_installed(name, offline=False):
    loading.ensure_model_installed(
        resolve_model(name, "matte"), offline=offline, report=lambda progress: None, cancel=Event()
    )


def test_download_is_announced_pinned_and_not_repeated(hub):
    reports = []
    assert (
        library.install_model("u2net", report=lambda progress: reports.append((progress, len(hub.requests)))).state
        == "ready"
    )
    (first, request_count), (last, _) = reports[0], reports[-1]
    assert (first.message, request_count) == ("Downloading U²-Net (2 MB) from huggingface.co, once", 0)
    assert last.done == last.total == len(CONTENT)
    assert read_weights() == CONTENT
    library.install_model("u2net")
    assert [request.path for request in hub.requests] == [
        "/BritishWerewolf/U-2-Net/resolve/c08042b462485d8597c89d3ce831d00be8582c5c/onnx/model.onnx"
    ]


@pytest.mark.parametrize("resumes", [True, False])
def test_interrupted_download_resumes(hub, resumes):
    hub.truncate_at = 900_000
    with pytest.raises(ModelError, match="resumes where it stopped"):
        library.install_model("u2net")
    status = library.get_model_status("u2net")
    assert (status.state, status.note) == ("partial", f"{status.on_disk / len(CONTENT):.0%} downloaded")
    assert status.on_disk > 600_000

    hub.truncate_at, hub.resumes = None, resumes
    library.install_model("u2net")
    assert hub.requests[-1].headers["Range"] == f"bytes={status.on_disk}-"
    assert read_weights() == CONTENT


def test_partial_file_survives_cancellation_and_captive_portal(hub):
    cancel = Event()
    with pytest.raises(DownloadCancelled):
        library.install_model("u2net", report=lambda progress: progress.done and cancel.set(), cancel=cancel)
    received_bytes = library.get_model_status("u2net").on_disk
    hub.content, hub.content_type, hub.resumes = b"<h1>Hotel Wi-Fi</h1>", "text/html; charset=utf-8", False
    with pytest.raises(ModelError, match="sign in"):
        library.install_model("u2net")
    assert library.get_model_status("u2net").on_disk == received_bytes > 0


@pytest.mark.parametrize("content", [CONTENT[::-1], CONTENT[:1000], CONTENT + b"more"], ids=["other", "short", "long"])
def test_digest_mismatch_is_rejected_with_both_digests(hub, content):
    hub.content = content
    expected, actual = (hashlib.sha256(data).hexdigest() for data in (CONTENT, content))
    with pytest.raises(ModelError, match=f"expected SHA-256 {expected}, got {actual}"):
        library.install_model("u2net")
    assert library.get_model_status("u2net").state == "absent"


def test_concurrent_downloads_make_one_request(hub):
    with ThreadPoolExecutor(2) as pool:
        assert [status.state for status in pool.map(library.install_model, ["u2net"] * 2)] == ["ready"] * 2
    assert len(hub.requests) == 1
    assert read_weights() == CONTENT


@pytest.mark.parametrize("status", [403, 404, 503])
def test_http_error_describes_offline_installation(hub, status):
    hub.status = status
    with pytest.raises(ModelError, match=f"{status}.*albumen models import FILE") as raised:
        library.install_model("u2net")
    assert not isinstance(raised.value, TokenRequired)


def test_gated_model_requires_valid_token(hub):
    hub.token = "hf_valid"
    for token in (None, "hf_invalid"):
        with pytest.raises(TokenRequired, match=r"non-commercial.*--token"):
            library.install_model("rmbg-2.0", token=token)
    with pytest.raises(TokenRequired, match="Copy it again"):
        library.install_model("rmbg-2.0", token="hf_…")
    with Hub() as files:
        hub.redirect = files.url
        assert library.install_model("rmbg-2.0", token=" hf_valid\n").state == "ready"
        assert "Authorization" not in files.requests[0].headers


def test_token_is_sent_only_for_gated_model(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_saved")
    library.install_model("u2net", token="hf_given")
    library.install_model("rmbg-2.0")
    assert [request.headers["Authorization"] for request in hub.requests] == [None, "Bearer hf_saved"]


def test_job_checks_requirements_before_download(hub, monkeypatch):
    monkeypatch.setattr(devices, "has_gpu", lambda: False)
    monkeypatch.setattr(limits, "get_free_memory", lambda: 2_000_000_000)
    with pytest.raises(ModelError, match="albumen models get u2net"):
        ensure_installed("u2net", offline=True)
    with pytest.raises(TokenRequired, match="non-commercial"):
        ensure_installed("rmbg-2.0")
    with pytest.raises(ModelError, match="lighter model"):
        ensure_installed("birefnet")
    assert not hub.requests
    ensure_installed("u2net")
    assert read_weights() == CONTENT
