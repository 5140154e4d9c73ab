"""Fetching what a task links to. Whoever imports a task chooses the link, so none is trusted."""

import ipaddress
import re
import socket
import threading
import time
from base64 import urlsafe_b64encode
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

import httpx

from ls_bridge.errors import LabelproofError

_MOST_REDIRECTS = 5
_STORAGES = ("s3", "gs", "azure-blob", "azure-spi")
# The token opens all of Label Studio's API, so it goes only with requests for files.
_FILES = re.compile(
    r"/(data/upload/.+|data/local-files/?|storage-data/uploaded/?|(tasks|projects)/\d+/(resolve|presign)/)"
)
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_tls = cache(httpx.create_ssl_context)


class LinkError(LabelproofError):
    """Its message ends a sentence that starts with "The link", and never holds the link, which may be signed."""


class Download(NamedTuple):
    body: bytes
    charset: str | None


@dataclass(frozen=True)
class Fetcher:
    """Safe to share between threads."""

    server: str
    """Label Studio's address."""
    login: Callable[[], Mapping[str, str]]
    """Gives the headers that carry the token."""
    project_id: int
    allowed_hosts: Collection[str] = ()
    """As `host` or `host:port`: those that may be internal."""
    most_bytes: int = 5_000_000
    seconds: float = 20

    def fetch(self, link: str) -> Download:
        deadline = time.monotonic() + self.seconds
        # A proxy from the environment would look the name up again, unchecked.
        with httpx.Client(verify=_tls(), trust_env=False, limits=httpx.Limits(max_keepalive_connections=0)) as http:
            alarm = threading.Timer(self.seconds, http.close)  # a time-out bounds each read, and not their sum
            alarm.daemon = True
            alarm.start()
            try:
                return self._follow(http, self._address(link.strip()), deadline)
            except (httpx.InvalidURL, ValueError) as error:
                raise LinkError("is not a valid address") from error
            except (httpx.HTTPError, OSError, RuntimeError) as error:
                late = isinstance(error, httpx.TimeoutException) or time.monotonic() >= deadline
                raise LinkError(f"took over {self.seconds:g} seconds" if late else "can't be reached") from error
            finally:
                alarm.cancel()

    def _address(self, link: str) -> httpx.URL:
        if link.partition("://")[0] in _STORAGES:
            uri = urlsafe_b64encode(link.encode()).decode()
            return httpx.URL(f"{self.server}/projects/{self.project_id}/resolve/", params={"fileuri": uri})
        if link.startswith("upload/"):
            link = f"/data/{link}"
        if link.startswith("/") and not link.startswith("//"):
            url = httpx.URL(self.server + link.removeprefix(httpx.URL(self.server).path.rstrip("/")))
            if not self._is_ours(url):
                raise LinkError("names neither an upload nor a local file of Label Studio")
            return url
        return httpx.URL(link)

    def _is_ours(self, url: httpx.URL) -> bool:
        server, path = httpx.URL(self.server), unquote(url.path)
        prefix = server.path.rstrip("/")
        return (
            (url.scheme, url.host, url.port) == (server.scheme, server.host, server.port)
            and path.startswith(prefix)
            and bool(_FILES.fullmatch(path.removeprefix(prefix)))
            and ".." not in re.split(r"[/\\;]", path)
        )

    def _follow(self, http: httpx.Client, url: httpx.URL, deadline: float) -> Download:
        may_log_in = True
        for _ in range(_MOST_REDIRECTS + 1):
            may_log_in = may_log_in and self._is_ours(url)
            reply = self._ask(http, url, deadline, is_ours=may_log_in)
            try:
                if not reply.has_redirect_location:
                    return self._read(reply)
                url = url.join(reply.headers["location"])
            finally:
                reply.close()
        raise LinkError("redirects too often")

    def _ask(self, http: httpx.Client, url: httpx.URL, deadline: float, *, is_ours: bool) -> httpx.Response:
        if url.scheme not in ("http", "https") or not url.host:
            raise LinkError("is not an http or https address, an upload, a local file or a storage link")
        name = url.raw_host.decode()
        headers = {"Host": url.netloc.decode(), "Accept-Encoding": "gzip", "User-Agent": "labelproof"}
        headers |= self.login() if is_ours else {}
        # The connection goes to an address that was checked, so the name can't be pointed elsewhere meanwhile.
        *others, last = [name] if is_ours else self._checked(name, url.port or (443 if url.scheme == "https" else 80))

        def send(host: str, share: float) -> httpx.Response:
            left = max(deadline - time.monotonic(), 0.001)
            extensions = {"sni_hostname": name, "timeout": httpx.Timeout(left, connect=left * share).as_dict()}
            request = httpx.Request("GET", url.copy_with(host=host), headers=headers, extensions=extensions)
            return http.send(request, stream=True)

        for host in others:
            try:
                return send(host, 0.25)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
        return send(last, 1)

    def _checked(self, name: str, port: int) -> list[str]:
        found = [str(entry[4][0]) for entry in socket.getaddrinfo(name, port, type=socket.SOCK_STREAM)]
        allowed = {host.strip().casefold() for host in self.allowed_hosts}
        if allowed.isdisjoint({name, f"{name}:{port}", f"[{name}]:{port}"}) and not all(map(is_public, found)):
            raise LinkError(
                f"leads to the internal host {name[:80]}. If you trust that, add it to `allowed_hosts` in "
                "labelproof.toml and restart"
            )
        return found

    def _read(self, reply: httpx.Response) -> Download:
        if not reply.is_success:
            raise LinkError(f"is answered with HTTP status {reply.status_code}")
        if reply.headers.get("content-encoding", "identity").lower() not in ("identity", "gzip"):
            raise LinkError("is compressed in a way that was not asked for")  # which could unpack to any size at once
        body = bytearray()
        for piece in reply.iter_bytes():
            body += piece
            if len(body) > self.most_bytes:
                raise LinkError(f"holds over {self.most_bytes / 1e6:g} MB")
        return Download(bytes(body), reply.charset_encoding)


def is_public(address: str) -> bool:
    """Whether an IP address is on the internet, also where an IPv6 address wraps an IPv4 one.

    >>> is_public("93.184.216.34"), is_public("::ffff:10.0.0.1")
    (True, False)
    """
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if ip.is_site_local:
            return False
        ip = ip.ipv4_mapped or ip.sixtofour or (ipaddress.IPv4Address(int(ip) % 2**32) if ip in _NAT64 else ip)
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)
