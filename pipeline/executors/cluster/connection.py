"""Validate the scheduler's address and the TLS settings, without any lookup or connection."""

import ipaddress
from urllib.parse import urlsplit

from distributed.security import Security

from ...errors import CannotStart
from ...processing.recipe import Resources

DEFAULT_PORT = 8786


def resolve_connection(resources: Resources) -> tuple[str, Security]:
    """Returns the normalized address. Raises `CannotStart` for an unencrypted connection beyond loopback."""
    tls_files = {
        "tls_ca_file": resources.tls_ca_file,
        "tls_client_cert": resources.tls_cert,
        "tls_client_key": resources.tls_key,
    }
    tls_files = {name: str(path) for name, path in tls_files.items() if path}
    scheme, host, port = _parse_address(resources.cluster or "", "tls" if tls_files else "tcp")
    # Dask receives the validated components, so the two parsers cannot disagree about the host.
    address = f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"
    security = Security(require_encryption=scheme == "tls" or None, **tls_files)
    if scheme == "tls":
        _check_certificates(security)
    elif tls_files or security.require_encryption:
        raise CannotStart(f"TLS is configured, but {address} is unencrypted. Use a tls:// address.")
    elif not (resources.allow_insecure_cluster or _is_loopback(host)):
        raise CannotStart(
            f"{address} is unencrypted and not on this computer, and anyone who can reach a Dask port can run code "
            "there. Use a tls:// address, or --allow-insecure-cluster on a network that you trust."
        )
    return address, security


def _parse_address(address: str, default_scheme: str) -> tuple[str, str, int]:
    try:
        url = urlsplit(address if "://" in address else f"{default_scheme}://{address}")
        has_extra_components = "@" in url.netloc or url.path.strip("/") or url.query or url.fragment
        if url.scheme in ("tcp", "tls") and url.hostname and not has_extra_components:
            return url.scheme, url.hostname, url.port or DEFAULT_PORT
    except ValueError:
        pass
    raise CannotStart(f"The cluster address {address!r} should have the form tls://HOST:PORT or tcp://HOST:PORT.")


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _check_certificates(security: Security) -> None:
    try:
        ssl_context = security.get_connection_args("client")["ssl_context"]
    except OSError as error:
        raise CannotStart(
            f"The TLS certificate, key or CA file cannot be loaded: {error.strerror or error}."
        ) from error
    if not ssl_context:
        raise CannotStart(
            "A tls:// address needs --tls-ca-file, --tls-cert and --tls-key, or Dask's TLS configuration."
        )
