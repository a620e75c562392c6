"""The proxy and the certificates that a client's environment asks for."""

import ipaddress
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import SplitResult

from turngate_plugins.providers.failures import failed

if TYPE_CHECKING:
    import ssl


def proxy_for(url: SplitResult, env: Mapping[str, str]) -> str | None:
    def setting(name: str) -> str:
        return env.get(name, env.get(name.upper(), "")).strip()

    proxy = setting(f"{url.scheme}_proxy") or setting("all_proxy")
    if not proxy or _is_loopback(url.hostname or ""):
        return None
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    if proxy_bypass_environment(address(url), {"no": setting("no_proxy")}):
        return None
    scheme, separator, _ = proxy.partition("://")
    if separator and scheme.lower() not in ("http", "https"):
        message = f"A {scheme} proxy is not supported. Set {url.scheme}_proxy to an HTTP proxy."
        raise failed("fatal", message)
    return proxy if separator else f"http://{proxy}"


def address(url: SplitResult) -> str:
    """Host and port, without a password."""
    return url.netloc.rpartition("@")[2]


def _is_loopback(host: str) -> bool:
    try:
        ip = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return ip.is_loopback or ip.is_unspecified


def tls_context(env: Mapping[str, str]) -> "ssl.SSLContext":
    """Slow. The paths are spelled out, or OpenSSL would take them from the daemon's environment."""
    import ssl

    system = ssl.get_default_verify_paths()
    bundle = system.openssl_cafile if os.path.isfile(system.openssl_cafile) else None
    bundle = env.get("SSL_CERT_FILE") or bundle
    folder = env.get("SSL_CERT_DIR") or system.openssl_capath
    try:
        return ssl.create_default_context(cafile=bundle, capath=folder)
    except OSError as error:
        message = f"Cannot load the certificates in {bundle}: {error}. Check SSL_CERT_FILE."
        raise failed("fatal", message) from error
