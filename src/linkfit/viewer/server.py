"""viser's server, kept to this machine and to its own page.

Left alone, viser listens on every interface, moves to another port if its own is taken, opens a
public tunnel when a client asks, and takes a connection from any page that the browser has open.
"""

import errno
import io
import os
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from http import HTTPStatus
from typing import Any
from unittest.mock import patch

from linkfit.errors import LinkfitError, missing_extra

try:
    import viser
    import websockets.asyncio.server as websocket_server
except ImportError as error:
    raise missing_extra("view", "The 3D view") from error

HOST = "127.0.0.1"
#: Any other name that leads here is a site's own, rebound. The port may be a forwarded one.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
#: The page is one file that unpacks itself. It may reach nothing but this server, and no other
#: page may frame it.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval' blob:; worker-src blob: data:; "
    "style-src 'unsafe-inline'; img-src data: blob:; font-src data:; "
    "connect-src ws://{host} data: blob:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)


class _PrivateServer(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """viser calls this for any client that asks, whether or not the page has the button."""

    def disconnect_share_url(self) -> None:
        """There is never a tunnel to close."""


@contextmanager
def serving(port: int, label: str) -> Iterator[viser.ViserServer]:
    """A server on loopback. The `port` 0 is any that is free."""
    with _listener(port) as listener:
        serve = websocket_server.serve

        def guarded(handler: Any, _host: str, _port: int, **options: Any) -> Any:
            options["process_request"] = partial(_answer, options["process_request"])
            return serve(handler, sock=listener, **options)

        # viser has no hook for requests, so it is handed a `serve` that has. It prints banners.
        with (
            patch.object(websocket_server, "serve", side_effect=guarded) as used,
            redirect_stdout(io.StringIO()),
        ):
            server = _PrivateServer(HOST, listener.getsockname()[1], label, verbose=False)
        try:
            if not used.called:
                raise LinkfitError(
                    f"viser {viser.__version__} cannot be kept from other web sites, so nothing is "
                    "shown. Run: pip install viser==1.1.1"
                )
            server.gui.configure_theme(
                control_width="large", show_logo=False, show_share_button=False
            )
            server.gui.main_panel.dock_right()
            yield server
        finally:
            with redirect_stdout(io.StringIO()):
                server.stop()


def _listener(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = "another program has it"
        if error.errno != errno.EADDRINUSE:
            cause = os.strerror(error.errno or 0).lower()
        raise LinkfitError(
            f"Port {port} cannot be used: {cause}. Give another, or none for any that is free."
        ) from None


def _answer(by_viser: Callable, connection: Any, request: Any) -> Any:
    """The response to a request, or None to let it open a WebSocket."""
    host = ",".join(request.headers.get_all("Host"))
    origins = request.headers.get_all("Origin")
    # A browser names the page behind every WebSocket, and no page can change that header.
    is_own = origins == [f"http://{host}"] or not (origins or "Upgrade" in request.headers)
    if not (_OWN_HOST.fullmatch(host) and is_own):
        return connection.respond(HTTPStatus.FORBIDDEN, "Open the address that linkfit printed.\n")
    if request.path != "/":
        # viser's page takes a server or a recording from its query, and runs any script in that.
        response = connection.respond(HTTPStatus.SEE_OTHER, "")
        response.headers["Location"] = "/"
        return response
    response = by_viser(connection, request)
    if response is not None:
        response.headers["Content-Security-Policy"] = _POLICY.format(host=host)
        response.headers["Cross-Origin-Opener-Policy"] = "same-origin"
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
    return response
