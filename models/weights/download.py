"""Download a model's weights from the Hugging Face hub."""

from collections.abc import Iterator
from threading import Event

from ...control.durability import replace_file, sync_file
from ..catalog.descriptors import ModelDescriptor
from ..errors import ModelError, TokenRequired
from ..network import Progress, ProgressCallback
from . import store


def describe_offline_installation(descriptor: ModelDescriptor) -> str:
    weights = store.get_hub_file(descriptor)
    return (
        f"On a computer with a network, get {weights.file} from https://huggingface.co/{weights.repository}, "
        "copy it here and run `albumen models import FILE`."
    )


def describe_gated_installation(descriptor: ModelDescriptor) -> str:
    command = f"albumen models get {descriptor.name} --token TOKEN"
    return f"{descriptor.terms} Then run `{command}`. {describe_offline_installation(descriptor)}"


def download_weights(
    descriptor: ModelDescriptor, report: ProgressCallback, cancel: Event, token: str | None = None
) -> None:
    """Announce the download, resume a partial file, and verify the digest.

    A token is sent only for a gated model: `token`, or else the one that the hub's own tools have saved.
    """
    weights, partial_path = store.get_hub_file(descriptor), store.get_partial_path(descriptor)
    message = f"Downloading {descriptor.title} ({weights.size / 1e6:.0f} MB) from huggingface.co, once"
    with store.lock_directory(partial_path.parent, cancel):
        if store.is_installed(descriptor):
            return
        with partial_path.open("ab") as file:
            report(Progress(message, file.tell(), weights.size))
            store.check_free_space(partial_path.parent, weights.size - file.tell(), descriptor.title)
            for offset, chunk in _stream_chunks(descriptor, file.tell(), token) if file.tell() < weights.size else ():
                if offset != file.tell():
                    file.truncate(file.seek(offset))
                file.write(chunk)
                report(Progress(message, min(file.tell(), weights.size), weights.size))
                store.raise_if_cancelled(cancel)
                if file.tell() > weights.size:
                    break
            file.flush()
            sync_file(file.fileno())
        if (actual := store.hash_file(partial_path)) != weights.sha256:
            partial_path.unlink()
            raise ModelError(
                f"The download of {descriptor.title} is corrupt: expected SHA-256 {weights.sha256}, got {actual}. "
                f"Try again. {describe_offline_installation(descriptor)} Add `--as {descriptor.name}` to accept it "
                "anyway."
            )
        replace_file(partial_path, store.get_published_path(descriptor))


def _stream_chunks(descriptor: ModelDescriptor, offset: int, token: str | None) -> Iterator[tuple[int, bytes]]:
    """Yield each chunk with its byte offset, from `offset`, or from 0 if the server ignores ranges."""
    # The import takes a third of a second. The library's own downloader does not resume between runs.
    from huggingface_hub import get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers  # pyright: ignore[reportPrivateImportUsage]

    weights, token = store.get_hub_file(descriptor), (token or "").strip() or None
    if token and not (token.isascii() and token.isprintable()):
        raise TokenRequired("The token contains invalid characters. Copy it again.")
    url = hf_hub_url(weights.repository, weights.file, revision=weights.revision)
    headers = build_hf_headers(token=token if descriptor.terms else False)
    headers |= {"Range": f"bytes={offset}-", "Accept-Encoding": "identity"}
    try:
        with get_session().stream("GET", url, headers=headers, timeout=60, follow_redirects=True) as response:
            if (status := response.status_code) not in (401, 403, 404):
                offset = offset if response.raise_for_status().status_code == 206 else 0
                if response.headers.get("Content-Type", "").startswith("text/html"):
                    raise ValueError("the response is a web page: the network may require you to sign in")
                for chunk in response.iter_bytes(1 << 18):
                    yield offset, chunk
                    offset += len(chunk)
                return
    except Exception as error:  # The exception types depend on the HTTP library of the installed hub client.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise ModelError(
            f"{descriptor.title} could not be downloaded ({cause}). Check the connection and try again: the download "
            f"resumes where it stopped. {describe_offline_installation(descriptor)}"
        ) from error
    refusal = f"The hub refused the download of {descriptor.title} (HTTP {status})."
    if descriptor.terms and status != 404:
        raise TokenRequired(f"{refusal} {describe_gated_installation(descriptor)}")
    raise ModelError(f"{refusal} {describe_offline_installation(descriptor)}")
