"""The guard on links, against servers on loopback and addresses that are never dialled."""

import gzip
import time
from base64 import urlsafe_b64decode
from urllib.parse import parse_qs, urlsplit

import pytest

from ls_bridge.fetching import Fetcher, LinkError, is_public
from tests.ls_bridge.file_server import FileServer


@pytest.fixture
def studio():
    with FileServer() as server:
        yield server


@pytest.fixture
def other():
    with FileServer() as server:
        server.files["/a.txt"] = b"outside"
        yield server


def fetcher(studio, *allowed, **limits):
    return Fetcher(studio.url, lambda: {"Authorization": "Token secret"}, 7, allowed, **limits)


@pytest.mark.parametrize(
    "address",
    "127.0.0.1 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 :: fe80::1 fd00::1 fec0::1 "  # noqa: SIM905
    "::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a00:1 2002:a00:1::".split(),
)
def test_an_internal_address_is_not_public_however_it_is_written(address):
    assert not is_public(address)
    assert is_public("2606:4700::1")
    assert is_public("64:ff9b::5db8:d822")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_an_internal_host_is_reached_only_once_allowed_and_never_gets_the_token(studio, other, host):
    link = f"http://{host}:{other.port}/a.txt"
    for allowed in ((), (f"{host}:{studio.port}",)):
        with pytest.raises(LinkError, match="allowed_hosts"):
            fetcher(studio, *allowed).fetch(link)
    assert other.requests == []
    assert fetcher(studio, host.upper()).fetch(link).body == b"outside"
    [(_, headers)] = other.requests
    assert (headers["Host"], headers["Authorization"]) == (f"{host}:{other.port}", None)


def test_a_redirect_is_checked_like_a_link(studio, other, tmp_path):
    with FileServer() as allowed:
        allowed.redirects = {"/in": f"{other.url}/a.txt", "/loop": "/loop", "/up": f"{studio.url}/data/upload/1/a"}
        for path, reason in (("/in", "internal host"), ("/loop", "too often"), ("/up", "internal host")):
            with pytest.raises(LinkError, match=reason):
                fetcher(studio, f"127.0.0.1:{allowed.port}").fetch(allowed.url + path)
    assert other.requests == studio.requests == []


def test_the_token_goes_only_with_requests_for_label_studios_files(studio, tmp_path):
    studio.files = {"/data/upload/1/a.txt": b"up", "/data/local-files/": b"local", "/api/users": b"private"}
    links = ("/data/upload/1/a.txt", "upload/1/a.txt", f"{studio.url}/data/upload/1/a.txt", "/data/local-files/?d=a")
    assert [fetcher(studio).fetch(link).body for link in links] == [b"up", b"up", b"up", b"local"]
    (secret := tmp_path / "secret.txt").write_text("private")
    refused = ("/api/users", f"{studio.url}/api/users", "/data/upload/../../api/users", "/data/upload/%2e%2e/x", "a\0b")
    for link in (*refused, secret.as_uri(), str(secret), "just words"):
        with pytest.raises(LinkError):
            fetcher(studio).fetch(link)
    assert [headers["Authorization"] for _, headers in studio.requests] == ["Token secret"] * 4


def test_a_storage_link_is_resolved_by_label_studio_and_its_bucket_gets_no_token(studio, other):
    studio.redirects["/projects/7/resolve/"] = f"{other.url}/a.txt"
    assert fetcher(studio, f"127.0.0.1:{other.port}").fetch("s3://bucket/a.txt").body == b"outside"
    [(path, _)], [(_, headers)] = studio.requests, other.requests
    assert urlsafe_b64decode(parse_qs(urlsplit(path).query)["fileuri"][0]) == b"s3://bucket/a.txt"
    assert headers["Authorization"] is None


def test_size_and_time_are_limited(studio, other):
    def drip():
        for _ in range(200):
            time.sleep(0.05)
            yield b"x"

    other.files |= {"/large": b"x" * 2000, "/packed.gz": gzip.compress(b"x" * 2000), "/slow": drip()}
    for path, reason in (("/large", "holds over"), ("/packed.gz", "holds over"), ("/absent", "status 404")):
        with pytest.raises(LinkError, match=reason):
            fetcher(studio, "127.0.0.1", most_bytes=1000).fetch(other.url + path)
    with pytest.raises(LinkError, match="took over"):
        fetcher(studio, "127.0.0.1", seconds=0.3).fetch(f"{other.url}/slow")
