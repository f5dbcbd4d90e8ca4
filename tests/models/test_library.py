import hashlib
import json
import zipfile
from threading import Event

import pytest

from albumen.models import bundle, library
from albumen.models.catalog.registry import MODELS
from albumen.models.catalog.resolution import resolve_model
from albumen.models.errors import DownloadCancelled, ModelError, UnrecognizedFile
from albumen.models.weights import store


@pytest.fixture
def files(write_matte_graph, publish_weights):
    """Two published models, with unrelated file names."""
    files = {"u2net": write_matte_graph("holiday.jpg", gain=1), "birefnet": write_matte_graph("download (2)", gain=3)}
    for name, path in files.items():
        publish_weights(name, path.read_bytes())
    return files


def list_ready_models():
    return {status.name for status in library.list_model_statuses() if status.state == "ready" and status.size}


def test_statuses_list_every_model_with_license(switch_home):
    statuses = {status.name: status for status in library.list_model_statuses()}
    assert list(statuses) == list(MODELS)
    assert {status.state for status in statuses.values() if status.size} == {"absent"}
    assert "research only" in statuses["builtin"].licence
    assert "non-commercial" in statuses["rmbg-2.0"].licence
    assert [name for name, status in statuses.items() if status.terms] == ["rmbg-2.0"]
    assert not store.get_store_directory().exists()


def test_file_is_identified_by_digest_and_not_moved(files):
    content = files["u2net"].read_bytes()
    assert resolve_model(str(files["u2net"]), "matte").name == "u2net"
    assert [status.name for status in library.import_models(files["u2net"])] == ["u2net"]
    assert store.get_weights_path(MODELS["u2net"]).read_bytes() == files["u2net"].read_bytes() == content
    assert resolve_model(str(files["u2net"]), "matte") == resolve_model("u2net", "matte")
    library.import_models(store.get_weights_path(MODELS["u2net"]))
    assert list_ready_models() == {"u2net"}


def test_directory_is_searched_recursively(files, tmp_path):
    (subdirectory := tmp_path / "drive" / "a" / "b").mkdir(parents=True)
    with pytest.raises(UnrecognizedFile, match="no published model or bundle"):
        library.import_models(tmp_path / "drive")
    (subdirectory / "same-size").write_bytes(bytes(files["u2net"].stat().st_size))
    (subdirectory / "empty").touch()
    for path in files.values():
        path.rename(subdirectory / path.name)
    assert {status.name for status in library.import_models(tmp_path / "drive")} == list_ready_models() == set(files)


def test_unrecognized_file_requires_accept_as(files, write_matte_graph):
    custom_path = write_matte_graph("mine.onnx", gain=5)
    library.import_models(files["u2net"])
    published = resolve_model("u2net", "matte")
    with pytest.raises(UnrecognizedFile, match=f"{store.hash_file(custom_path)}.*u2net has {published.digest}.*--as"):
        library.import_models(custom_path)
    assert "your own file" in library.import_models(custom_path, accept_as="u2net")[0].note
    accepted = resolve_model("u2net", "matte")
    assert accepted.weights_path.read_bytes() == custom_path.read_bytes()
    assert accepted.identity != published.identity
    library.import_models(files["u2net"])
    assert resolve_model("u2net", "matte") == published


def test_invalid_file_keeps_installed_weights(files, write_matte_graph, tmp_path):
    library.import_models(files["u2net"])
    (tmp_path / "empty").touch()
    external_data_path = write_matte_graph(
        "two.onnx", save_as_external_data=True, size_threshold=0, location="two.data"
    )
    for path, name, message in [
        (tmp_path / "empty", "u2net", "cannot be loaded"),
        (tmp_path / "missing", "u2net", "cannot be read"),
        (external_data_path, "u2net", "weights in other files"),
        (files["birefnet"], "u2net", "is BiRefNet"),
        (write_matte_graph(), "builtin", "only with its published file"),
        (write_matte_graph(), "u3net", "no such model"),
        (tmp_path, "u2net", "is a folder"),
    ]:
        with pytest.raises(ModelError, match=message):
            library.import_models(path, accept_as=name)
    assert list_ready_models() == {"u2net"}
    assert store.get_weights_path(MODELS["u2net"]).read_bytes() == files["u2net"].read_bytes()


def test_cancelled_import_installs_nothing(files):
    cancel = Event()
    with pytest.raises(DownloadCancelled):
        library.import_models(files["u2net"], report=lambda progress: cancel.set(), cancel=cancel)
    assert library.get_model_status("u2net").on_disk == 0


def test_remove_deletes_only_named_model(files):
    for path in files.values():
        library.import_models(path)
    assert library.remove_model("u2net") == files["u2net"].stat().st_size
    assert library.remove_model("u2net") == library.remove_model(store.CUSTOM_FILES) == 0
    with pytest.raises(ModelError, match="no such model"):
        library.remove_model("..")
    assert list_ready_models() == {"birefnet"}


def test_bundle_round_trip_restores_statuses(files, write_matte_graph, switch_home, tmp_path):
    library.import_models(files["u2net"])
    library.import_models(write_matte_graph(gain=5), accept_as="rmbg-2.0")
    before = library.list_model_statuses()
    (tmp_path / "drive").mkdir()
    library.export_bundle(tmp_path / "drive" / "any name")
    for home, path in (("second", tmp_path / "drive" / "any name"), ("third", tmp_path / "drive")):
        switch_home(home)
        library.import_models(path)
        assert library.list_model_statuses() == before


def test_export_rejects_invalid_requests(files, tmp_path):
    with pytest.raises(ModelError, match="No model has been downloaded"):
        library.export_bundle(tmp_path / "models.zip")
    library.import_models(files["u2net"])
    with pytest.raises(ModelError, match="albumen models get birefnet"):
        library.export_bundle(tmp_path / "models.zip", ["u2net", "birefnet"])
    with pytest.raises(ModelError, match="already exists"):
        library.export_bundle(files["birefnet"])
    with pytest.raises(ModelError, match="could not be written"):
        library.export_bundle(tmp_path / "unplugged" / "models.zip")
    store.get_weights_path(MODELS["u2net"]).write_bytes(bytes(MODELS["u2net"].weights.size))
    with pytest.raises(ModelError, match="damaged"):
        library.export_bundle(tmp_path / "models.zip")
    assert not list(tmp_path.glob("models.zip*"))


def test_truncated_bundle_installs_nothing(files, switch_home, tmp_path):
    library.import_models(files["u2net"])
    library.export_bundle(path := tmp_path / "models.zip")
    path.write_bytes(path.read_bytes()[:-40])
    switch_home("second")
    with pytest.raises(ModelError, match="truncated"):
        library.import_models(path)
    assert not list_ready_models()


@pytest.mark.parametrize(
    ("name", "indexed_content", "message"),
    [("u2net", b"another", "expected SHA-256"), ("u9net", b"weights", "newer Albumen")],
)
def test_bundle_is_validated_against_index_and_catalog(name, indexed_content, message, switch_home, tmp_path):
    with zipfile.ZipFile(tmp_path / "models.zip", "w") as archive:
        archive.writestr(f"albumen-models/{name}/weights", b"weights")
        archive.writestr(
            bundle.INDEX_NAME, json.dumps({"models": {name: {"weights": hashlib.sha256(indexed_content).hexdigest()}}})
        )
    with pytest.raises(ModelError, match=message):
        library.import_models(tmp_path / "models.zip")
    assert not list_ready_models()
