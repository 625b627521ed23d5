"""The live view: a web page for aiming a camera and understanding its verdicts."""

import re
import secrets
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Self

from liveness.client.protocol import Verdict
from liveness.config.web import ViewConfig
from liveness.errors import LivenessError
from liveness.service.web.view_state import ViewState
from liveness.verdict.sighting import Sighting

if TYPE_CHECKING:
    from liveness.service.worker.pictures import Pictures

_TOKEN = re.compile(r"[A-Za-z0-9_-]{16,256}")
_TOKEN_FILE_LIMIT = 1024


class View:
    """Serves the page from threads of its own, between `__enter__` and `__exit__`."""

    def __init__(self, config: ViewConfig, cameras: list[str]) -> None:
        self._config = config
        self._boards = {camera: ViewState() for camera in cameras}
        self._token = (
            _read_token(Path(config.token_file)) if config.token_file else secrets.token_urlsafe(24)
        )

    def __enter__(self) -> Self:
        # Imported here, so that a daemon without a view does not load an HTTP server.
        from liveness.service.web.server import ViewServer

        host, port = self._config.host, self._config.port
        try:
            self._server = ViewServer(host, port, self._config.names, self._token, self._boards)
        except (OSError, UnicodeError) as error:
            raise LivenessError(f"view: cannot listen on {host} port {port}: {error}") from error
        threading.Thread(target=self._server.serve_forever, args=[0.2], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    @property
    def url(self) -> str:
        """The page's address, for the log. A lasting token is left out of it."""
        host = f"[{self._config.host}]" if ":" in self._config.host else self._config.host
        token = "" if self._config.token_file else self._token
        return f"http://{host}:{self._server.server_address[1]}/?token={token}"

    def wants_preview(self, camera: str) -> bool:
        """Say whether a browser waits for a new picture. Ask again after every `illustrate`."""
        return camera in self._boards and self._boards[camera].wants_picture()

    def show(self, verdict: Verdict, sighting: Sighting | None) -> None:
        """Note a verdict; never blocks. A heartbeat has no sighting."""
        if board := self._boards.get(verdict.camera):
            board.note(verdict, sighting)

    def illustrate(self, camera: str, captured: float, pictures: "Pictures") -> None:
        """Add the picture of the frame that was captured then, after its verdict was shown."""
        if board := self._boards.get(camera):
            board.illustrate(captured, pictures)


def _read_token(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            token = file.read(_TOKEN_FILE_LIMIT).strip()
    except (OSError, ValueError) as error:
        raise LivenessError(f"view.token_file: {path} cannot be read as UTF-8: {error}") from error
    if not _TOKEN.fullmatch(token):
        raise LivenessError(
            f"view.token_file: {path} must hold one word of 16 to 256 letters, digits, - or _"
        )
    return token
