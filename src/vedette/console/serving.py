"""Running the console on a port of the loopback address."""

import errno
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import uvicorn

from vedette.case.investigation import Investigation
from vedette.console.application import application
from vedette.console.guard import MOST_ADDRESS_BYTES, Keys
from vedette.errors import SettingsError

_ADDRESS = "127.0.0.1"
_PRINT = partial(print, flush=True)


class Console:
    """It listens from when it is made. `run` answers until it is interrupted, or until `stop`."""

    def __init__(self, case: str | os.PathLike[str], port: int) -> None:
        keys, investigation = Keys(), Investigation(case)
        config = uvicorn.Config(
            application(investigation, keys),
            http="h11",
            h11_max_incomplete_event_size=2 * MOST_ADDRESS_BYTES,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # it would hold the token, and what was searched for
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        self._server, self._socket = uvicorn.Server(config), _listening(port)
        investigation.warm()
        self.token = keys.token
        self.url = f"http://{_ADDRESS}:{self._socket.getsockname()[1]}"
        self.link = f"{self.url}/?token={self.token}"

    def run(self) -> None:
        with self._socket, suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def serve(
    case: str | os.PathLike[str], *, port: int = 8765, on_ready: Callable[[str], object] = _PRINT
) -> None:
    """Serve a case to this machine until interrupted. Port 0 is any free one.

    `on_ready` is given the link to open, which holds the token.
    """
    console = Console(case, port)
    on_ready(console.link)
    console.run()


def _listening(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_ADDRESS, port))
    except OverflowError:
        raise SettingsError("a port is from 0 to 65535") from None
    except OSError as error:
        why = "is in use" if error.errno == errno.EADDRINUSE else "may not be used"
        raise SettingsError(f"port {port} {why}; give another with --port, or 0 for any") from error
    # Connections inherit this. Without it, a short answer waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
