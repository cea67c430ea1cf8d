"""Every request here goes to the test's own server, on loopback."""

import http.client
import socket
import threading
from contextlib import closing
from unittest.mock import Mock

import pytest

from linkfit import LinkfitError

viser = pytest.importorskip("viser")


def get(server, path="/", **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", server.get_port())) as connection:
        connection.request("GET", path, headers=headers)
        return connection.getresponse()


def upgrade(server, **headers):
    asked = {
        "Upgrade": "websocket",
        "Connection": "Upgrade",
        "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Protocol": f"viser-v{viser.__version__}",
    }
    return get(server, **asked, **headers).status


def test_it_listens_on_loopback_alone(monkeypatch):
    from linkfit.viewer.server import serving, websocket_server

    monkeypatch.setattr(websocket_server, "serve", serve := Mock(wraps=websocket_server.serve))
    with serving(0, "test") as server:
        assert len(serve.call_args.args) == 1  # No host or port of viser's own.
        assert serve.call_args.kwargs["sock"].getsockname() == ("127.0.0.1", server.get_port())


def test_only_its_own_page_gets_a_websocket(server):
    own = f"127.0.0.1:{server.get_port()}"
    assert upgrade(server, Origin=f"http://{own}") == 101
    assert upgrade(server, Origin="http://localhost:9000", Host="localhost:9000") == 101  # By SSH.
    assert upgrade(server) == 403
    for origin in ("https://site.example", "null", "http://127.0.0.1:1", f"http://{own}.example"):
        assert upgrade(server, Origin=origin) == 403


@pytest.mark.parametrize("host", ["site.example", "localhost.site.example:80", "127.0.0.1.example"])
def test_a_name_that_was_rebound_to_loopback_gets_nothing(server, host):
    assert get(server, Host=host).status == 403
    assert upgrade(server, Host=host, Origin=f"http://{host}") == 403


def test_the_page_can_reach_only_its_server_and_cannot_be_framed(server):
    response = get(server)
    policy = dict(
        rule.split(" ", 1) for rule in response.headers["Content-Security-Policy"].split("; ")
    )
    assert response.status == 200
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    sources = {source for rule in policy.values() for source in rule.split()}
    remote = {one for one in sources - {"data:", "blob:"} if not one.startswith("'")}
    assert remote == {f"ws://127.0.0.1:{server.get_port()}"}


@pytest.mark.parametrize("path", ["/?playbackPath=data:,x", "/index.html?websocket=x", "/../x"])
def test_a_link_cannot_give_the_page_orders(server, path):
    response = get(server, path)
    assert (response.status, response.headers["Location"]) == (303, "/")


def test_a_request_to_share_opens_no_tunnel(server, monkeypatch):
    from msgspec import msgpack
    from websockets.sync.client import connect

    monkeypatch.setattr("viser._viser.ViserTunnel", tunnel := Mock(side_effect=RuntimeError))
    handled, request = threading.Event(), server.request_share_url

    def watched():
        try:
            request()
        finally:
            handled.set()

    monkeypatch.setattr(server, "request_share_url", watched)
    host, protocols = f"127.0.0.1:{server.get_port()}", [f"viser-v{viser.__version__}"]
    own = socket.create_connection(("127.0.0.1", server.get_port()))  # Through no proxy.
    with connect(f"ws://{host}", sock=own, origin=f"http://{host}", subprotocols=protocols) as page:
        page.send(msgpack.encode({"type": "ShareUrlRequest"}))
        assert handled.wait(60)
    assert not tunnel.called


def test_a_viser_that_goes_around_the_guard_is_stopped(monkeypatch):
    from linkfit.viewer import server

    monkeypatch.setattr(server, "_PrivateServer", unguarded := Mock())
    with pytest.raises(LinkfitError, match="other web sites"), server.serving(0, "test"):
        pytest.fail("It served.")
    assert unguarded.return_value.stop.called
