"""Address validation and path mapping. Sockets are disabled, so no test here can connect or resolve a name."""

import socket
from pathlib import Path, PureWindowsPath

import dask
import pytest
from synthetic_scans import create_scan

from albumen.pipeline import CannotStart, Resources
from albumen.pipeline.executors.cluster import job as cluster_job
from albumen.pipeline.executors.cluster.connection import resolve_connection
from albumen.pipeline.executors.cluster.paths import decode_message, encode_message, parse_path_map, select_mappings


@pytest.fixture(autouse=True)
def forbid_network(monkeypatch):
    attempts = []

    def record_attempt(*arguments, **options):
        attempts.append(arguments)
        raise RuntimeError("network access is disabled in this test")

    for owner, name in [
        *((socket, name) for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex")),
        *((socket.socket, name) for name in ("connect", "connect_ex", "sendto")),
        (cluster_job, "Client"),
    ]:
        monkeypatch.setattr(owner, name, record_attempt)
    yield
    assert not attempts


@pytest.mark.parametrize(
    "address",
    [
        "tcp://scheduler.invalid:8786",
        "scheduler.invalid",
        "192.0.2.1:8786",
        "tcp://[2001:db8::1]:8786",
        "tcp://localhost.invalid",
        "tcp://127.0.0.1.invalid",
    ],
)
def test_plain_tcp_beyond_loopback_needs_permission(address):
    with pytest.raises(CannotStart, match="--allow-insecure-cluster"):
        resolve_connection(Resources(cluster=address))
    assert resolve_connection(Resources(cluster=address, allow_insecure_cluster=True))[0].startswith("tcp://")


def test_job_refuses_plain_tcp_before_any_work(run_job, source_directory, output_directory):
    create_scan(source_directory / "a.jpg")
    with pytest.raises(CannotStart, match="unencrypted"):
        run_job(cluster="tcp://scheduler.invalid:8786")
    assert not list(output_directory.glob("*.jpg"))


@pytest.mark.parametrize(
    ("address", "expected"),
    [("localhost", "tcp://localhost:8786"), ("TCP://127.0.0.1:1/", "tcp://127.0.0.1:1"), ("[::1]:9", "tcp://[::1]:9")],
)
def test_loopback_address_is_normalized(address, expected):
    assert resolve_connection(Resources(cluster=address))[0] == expected


@pytest.mark.parametrize("address", ["ws://localhost:1", "tcp://", "tcp://localhost:port", "tcp://user@localhost:1"])
def test_malformed_address_is_rejected(address):
    with pytest.raises(CannotStart, match="should have the form"):
        resolve_connection(Resources(cluster=address, allow_insecure_cluster=True))


def test_incomplete_tls_settings_never_fall_back_to_tcp(tmp_path):
    missing_files = dict.fromkeys(("tls_ca_file", "tls_cert", "tls_key"), tmp_path / "missing.pem")
    with pytest.raises(CannotStart, match="needs --tls-ca-file"):
        resolve_connection(Resources(cluster="tls://localhost"))
    with pytest.raises(CannotStart, match="cannot be loaded: No such file"):
        resolve_connection(Resources(cluster="localhost", **missing_files))
    with pytest.raises(CannotStart, match="Use a tls:// address"):
        resolve_connection(Resources(cluster="tcp://localhost", **missing_files))
    with dask.config.set({"distributed.comm.require-encryption": True}), pytest.raises(CannotStart, match="tls://"):
        resolve_connection(Resources(cluster="tcp://localhost"))


def test_longest_existing_mapping_applies_to_whole_components(tmp_path):
    for name in ("share", "box"):
        (tmp_path / name).mkdir()
    entries = [f"/nas={tmp_path}/unmounted", f"/nas={tmp_path}/share", f"/nas={tmp_path}", f"/nas/a={tmp_path}/box"]
    paths = [Path("/nas/1.tif"), Path("/nas/a/1.tif"), Path("/nas2/1.tif")]
    actual = decode_message(encode_message(paths), select_mappings(parse_path_map(entries)))
    assert actual == [tmp_path / "share/1.tif", tmp_path / "box/1.tif", Path("/nas2/1.tif")]


def test_windows_path_is_mapped_on_another_system(tmp_path):
    mappings = {PureWindowsPath("Z:/scans").parts: tmp_path}
    assert decode_message(encode_message(PureWindowsPath("Z:/scans/a/1.tif")), mappings) == tmp_path / "a/1.tif"


def test_malformed_path_map_is_rejected():
    with pytest.raises(CannotStart, match="HERE=THERE"):
        parse_path_map(["/nas"])
