"""The API's answers about posted pictures and clips.

They are judged in a process of their own, which knows nothing of the cameras: a posted file can
change no camera's verdict, and a decoder that it crashes takes nothing else along.
"""

import asyncio
import logging
import os
from typing import Literal

from aiohttp import web

from liveness.config.source import MAX_FRAME_PIXELS
from liveness.config.web import ApiConfig
from liveness.errors import LivenessError
from liveness.service.channel import Channel, ChannelClosed
from liveness.service.child import start_child
from liveness.service.web.api.guard import Refusal, Slots, json_response, parse_query
from liveness.service.web.api.schema import JUDGING_SECONDS, Answer, Failure, Job, Query

MAX_UPLOADS = 8
UPLOAD_SECONDS = 30.0
IDLE_SECONDS = 300.0
"""The process is ended after so long without work, to free its memory."""
_ENVIRONMENT = {"OPENCV_IO_MAX_IMAGE_PIXELS": str(MAX_FRAME_PIXELS)}

log = logging.getLogger(__name__)


class MediaRoutes:
    def __init__(self, config: ApiConfig) -> None:
        if config.model and not os.access(config.model, os.R_OK):
            raise LivenessError(f"api.model: {config.model} cannot be read")
        self._config = config
        self._uploads = Slots(MAX_UPLOADS, "posted files")
        self._turn = asyncio.Lock()
        self._process: _JudgeProcess | None = None
        self._retirement: asyncio.TimerHandle | None = None

    async def picture(self, request: web.Request) -> web.Response:
        return await self._answer(request, "picture")

    async def clip(self, request: web.Request) -> web.Response:
        return await self._answer(request, "clip")

    async def close(self, _: web.Application) -> None:
        self._end_process()

    async def _answer(self, request: web.Request, kind: Literal["picture", "clip"]) -> web.Response:
        parse_query(request, Query)
        with self._uploads.take():
            job = Job(kind, await self._receive(request), self._config.model)
            await self._turn.acquire()
            # It goes on if the client leaves, or an impatient one would never see a loaded model.
            self._judging = asyncio.create_task(self._judge(job))
            self._judging.add_done_callback(lambda _: self._turn.release())
            answer = await asyncio.shield(self._judging)
        if isinstance(answer, Failure):
            if answer.status >= 500:
                log.warning("api: %s", answer.text)
            raise Refusal(answer.status, answer.text)
        return json_response(answer)

    async def _receive(self, request: web.Request) -> bytes:
        too_large = Refusal(413, f"over the limit of {self._config.max_megabytes:g} MB")
        if (request.content_length or 0) > request.client_max_size:
            raise too_large
        if request.content_type.startswith("multipart/"):
            raise Refusal(422, "send the file itself as the body, not a form: curl --data-binary")
        try:
            async with asyncio.timeout(UPLOAD_SECONDS):
                content = await request.read()
        except web.HTTPRequestEntityTooLarge:
            raise too_large from None
        except TimeoutError:
            raise Refusal(408, f"the body took over {UPLOAD_SECONDS:g} s to arrive") from None
        except web.RequestPayloadError:
            raise Refusal(400, "the body is malformed") from None
        if not content:
            raise Refusal(422, "the body is empty; send the file itself: curl --data-binary @FILE")
        return content

    async def _judge(self, job: Job) -> Answer:
        if self._retirement:
            self._retirement.cancel()
        answer: Answer | None = None
        try:
            if self._process is None or self._process.has_ended():
                self._end_process()
                self._process = _JudgeProcess()
            async with asyncio.timeout(JUDGING_SECONDS):
                answer = await asyncio.to_thread(self._process.ask, job)
        except TimeoutError:
            return Failure(503, f"judging a posted {job.kind} took over {JUDGING_SECONDS} s")
        except (ChannelClosed, OSError) as error:
            return Failure(503, f"the process that judges a posted {job.kind} failed: {error}")
        finally:
            if answer is None:  # the next job must not get this one's answer
                self._end_process()
        self._retirement = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._end_process)
        return answer

    def _end_process(self) -> None:
        if self._process:
            self._process.kill()
        self._process = None


class _JudgeProcess:
    def __init__(self) -> None:
        self._process, ours = start_child("liveness.service.web.api.judge", _ENVIRONMENT)
        self._channel: Channel[Answer] = Channel(ours, Answer)

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def ask(self, job: Job) -> Answer:
        """Block until the answer comes, or until `kill`."""
        self._channel.send(job)
        while not (answers := self._channel.receive(wait=True)):
            pass
        return answers[0]

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._channel.close()
