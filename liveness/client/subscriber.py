"""The blocking and the asyncio client."""

import math
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress

from liveness.client import protocol, questions
from liveness.client.clock import now
from liveness.client.connection import Daemon
from liveness.client.feed import TICK, Feed
from liveness.client.protocol import LIFETIME, Box, Visit
from liveness.client.questions import Answer, Question
from liveness.client.reading import Frame, JudgedFace, Reading
from liveness.errors import LivenessError


class _Subscriber:
    """Reads in a thread of its own, so that no backlog builds up while the app is busy."""

    def __init__(
        self,
        endpoint: str | None = None,
        camera: str | None = None,
        *,
        allow_recording: bool = False,
        faces: bool = False,
        frames: bool = False,
        server_key: str | None = None,
        key: str | os.PathLike[str] | None = None,
    ) -> None:
        """Subscribe. The daemon need not be running yet, and may restart at any time.

        Args:
            endpoint: `ipc://...` or `tcp://host:port`; by default, the daemon's default socket.
            camera: The camera's exact name. Required if the daemon has more than one.
            allow_recording: Accept `live` from a recording or a simulation, for testing.
            faces: Receive the judged faces, for `wait_for_face`.
            frames: Receive whole frames, for `wait_for_frame`.
            server_key: The public key of a daemon on another host.
            key: This client's key file, from `liveness keygen`.
        """
        self._wants = {"faces": faces, "frames": frames}
        pictures = [protocol.FACE] * faces + [protocol.FRAME] * frames
        daemon = Daemon(endpoint, server_key, key)
        self._feed = Feed(daemon, camera, allow_recording, pictures, visits=True)
        self._allow_recording = allow_recording
        self._lock = threading.Lock()
        self._wakers: set[Callable[[], object]] = set()
        self._closed = False
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._receive, name="liveness", daemon=True)
        self._thread.start()

    def latest(self) -> Reading:
        """Return what holds right now, without waiting."""
        reading = self._ask(Feed.latest)
        return Reading(None, "closed") if reading is None else reading

    def close(self) -> None:
        """Unsubscribe. Waits and streams in progress end, as "not live"."""
        self._closed = True
        self._thread.join()

    def _receive(self) -> None:
        with self._feed as feed:
            while not self._closed and not self._failure:
                try:
                    feed.wait()
                    with self._lock:
                        feed.read()
                except Exception as error:
                    self._failure = error  # raised in the app's thread, by its next call
                for wake in self._wakers.copy():
                    with suppress(RuntimeError):  # its event loop has been closed
                        wake()

    def _ask(self, question: Question[Answer]) -> Answer | None:
        if self._failure:
            raise self._failure
        with self._lock:
            return None if self._closed else question(self._feed)

    def _or_not_live(self, answer: Reading | None) -> Reading:
        return self.latest().refused("timeout") if answer is None else answer

    def _next_visit(self) -> Question[Visit]:
        return questions.next_visit(self._feed.visit_count, self._allow_recording)

    def _require(self, option: str) -> None:
        if not self._wants[option]:
            raise LivenessError(f"this call needs a client made with {option}=True")


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else now() + timeout


class Client(_Subscriber):
    """Follows one camera. Any thread may call it. A `timeout` of None waits for ever."""

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def wait_for_live(self, timeout: float | None = None) -> Reading:
        """Wait for a live face in a frame captured after this call. False if none comes."""
        return self._or_not_live(self._wait(questions.next_live(), timeout))

    def wait_for_face(self, timeout: float | None = None) -> JudgedFace | None:
        """As `wait_for_live`, but return the pixels that were judged, or None.

        With no `timeout`, this raises LivenessError if the daemon is set to send no faces.
        """
        self._require("faces")
        return self._wait(questions.next_face(timeout is None), timeout)

    def still_live(self, face: JudgedFace) -> bool:
        """Whether the track of `face` is live in the next frame. Ask after recognising it."""
        return bool(self._wait(questions.same_track(face), LIFETIME))

    def wait_for_frame(self, timeout: float | None = None) -> Frame | None:
        """Wait for a whole frame captured after this call, live or not."""
        self._require("frames")
        return self._wait(questions.next_frame(timeout is None), timeout)

    def was_live(self, box: Box | None, start: float, end: float) -> bool:
        """Whether the face in `box` was live, and alone, throughout a span of the last 30 s.

        `box` is left, top, width and height in the daemon's frame, or None for anywhere. The
        times come from `time.monotonic`. This waits for the first frame after `end`.
        """
        return bool(self._wait(questions.live_throughout(box, start, end)))

    def changes(self) -> Iterator[Reading]:
        """Yield the present reading, then each new state, reason or track, expiry included."""
        return self._stream(questions.next_change())

    def people(self) -> Iterator[Reading]:
        """Yield once for each visit, as soon as it is live."""
        return self._stream(questions.next_person())

    def visits(self) -> Iterator[Visit]:
        """Yield each visit that ends after this call, whatever its outcome. It opens no door."""
        return self._stream(self._next_visit())

    def hints(self) -> Iterator[Reading]:
        """Yield the present reading, then one for each new `hint`, None included."""
        return self._stream(questions.next_hint())

    def _stream(self, question: Question[Answer]) -> Iterator[Answer]:
        while (answer := self._wait(question)) is not None:
            yield answer

    def _wait(self, question: Question[Answer], timeout: float | None = None) -> Answer | None:
        deadline, news = _deadline(timeout), threading.Event()
        self._wakers.add(news.set)
        try:
            while (answer := self._ask(question)) is None and not self._closed and now() < deadline:
                news.wait(min(deadline - now(), TICK))
                news.clear()
            return answer
        finally:
            self._wakers.discard(news.set)


class AsyncClient(_Subscriber):
    """`Client` for asyncio: the same calls, awaited. They can be cancelled."""

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        import asyncio

        await asyncio.to_thread(self.close)

    async def wait_for_live(self, timeout: float | None = None) -> Reading:
        """See `Client.wait_for_live`."""
        return self._or_not_live(await self._wait(questions.next_live(), timeout))

    async def wait_for_face(self, timeout: float | None = None) -> JudgedFace | None:
        """See `Client.wait_for_face`."""
        self._require("faces")
        return await self._wait(questions.next_face(timeout is None), timeout)

    async def still_live(self, face: JudgedFace) -> bool:
        """See `Client.still_live`."""
        return bool(await self._wait(questions.same_track(face), LIFETIME))

    async def wait_for_frame(self, timeout: float | None = None) -> Frame | None:
        """See `Client.wait_for_frame`."""
        self._require("frames")
        return await self._wait(questions.next_frame(timeout is None), timeout)

    async def was_live(self, box: Box | None, start: float, end: float) -> bool:
        """See `Client.was_live`."""
        return bool(await self._wait(questions.live_throughout(box, start, end)))

    def changes(self) -> AsyncIterator[Reading]:
        """See `Client.changes`."""
        return self._stream(questions.next_change())

    def people(self) -> AsyncIterator[Reading]:
        """See `Client.people`."""
        return self._stream(questions.next_person())

    def visits(self) -> AsyncIterator[Visit]:
        """See `Client.visits`."""
        return self._stream(self._next_visit())

    def hints(self) -> AsyncIterator[Reading]:
        """See `Client.hints`."""
        return self._stream(questions.next_hint())

    async def _stream(self, question: Question[Answer]) -> AsyncIterator[Answer]:
        while (answer := await self._wait(question)) is not None:
            yield answer

    async def _wait(
        self, question: Question[Answer], timeout: float | None = None
    ) -> Answer | None:
        import asyncio  # not at the top, so that blocking apps start without it

        deadline, news, loop = _deadline(timeout), asyncio.Event(), asyncio.get_running_loop()

        def wake() -> None:
            loop.call_soon_threadsafe(news.set)

        self._wakers.add(wake)
        try:
            while (answer := self._ask(question)) is None and not self._closed and now() < deadline:
                # Not `wait_for`, which can swallow a cancellation before Python 3.12.
                timer = loop.call_later(min(deadline - now(), TICK), news.set)
                try:
                    await news.wait()
                finally:
                    timer.cancel()
                news.clear()
            return answer
        finally:
            self._wakers.discard(wake)
