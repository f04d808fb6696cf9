"""The guard around every page: the token, the Host header and the headers of responses."""

import http.client
import threading
from urllib.parse import urlsplit

import pytest

pytest.importorskip("flask")

from flexq.errors import FileError
from flexq.view import hosting


@pytest.fixture
def url(host):
    app = hosting.application(__name__)
    app.get("/")(lambda: '<link rel="stylesheet" href="common/style.css"><h1>secret</h1>')
    return urlsplit(host(app))


def get(url, path, **headers):
    connection = http.client.HTTPConnection(url.netloc)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    body = response.read()
    connection.close()
    return response.status, response.headers, body


def test_it_answers_only_under_its_token(url):
    assert url.hostname == "127.0.0.1" and len(url.path) == 34
    assert b"secret" in get(url, url.path)[2]
    for path in "/", "/common/style.css", url.path[:-2] + "/", url.path[:-1] + "0/", "/%ff/":
        status, _, body = get(url, path)
        assert status == 404 and url.path[1:-1].encode() not in body
    status, headers, _ = get(url, url.path[:-1])
    assert (status, headers["Location"]) == (302, url.path[1:])


def test_a_foreign_host_name_is_refused(url):
    for name in "localhost:9", "[::1]:9", "127.0.0.1":
        assert get(url, url.path, Host=name)[0] == 200
    for name in "example.org", "127.0.0.1.example.org", "localhost.example.org:80":
        assert get(url, url.path, Host=name)[0] == 421


def test_every_response_has_the_security_headers(url):
    for path in url.path, url.path + "common/style.css", url.path + "absent", "/":
        _, headers, _ = get(url, path)
        assert headers["Content-Security-Policy"].startswith("default-src 'self';")
        assert headers.get_all("Cache-Control") == ["no-store"]
        assert headers["Referrer-Policy"] == "no-referrer"


def test_a_port_in_use_is_named(url):
    with pytest.raises(FileError, match=f"port {url.port}"):
        hosting.start(hosting.application(__name__), port=url.port)


@pytest.mark.parametrize(("name", "warns"), [("127.0.0.1", 0), ("[::1]", 0), ("recorder", 1)])
def test_it_warns_of_an_address_that_is_not_loopback(monkeypatch, capsys, name, warns):
    ended = hosting.Running(f"http://{name}:80/token/", None, threading.Thread())
    monkeypatch.setattr(hosting, "start", lambda *_: ended)
    hosting.serve(hosting.application(__name__))
    assert capsys.readouterr().err.count("other machines can connect") == warns


def test_a_browser_gets_the_common_style(url, page):
    page.goto(url.geturl())
    assert page.evaluate("getComputedStyle(document.body).margin") == "0px"
