"""Typed messages over a stream socket: a 4-byte length, then MessagePack.

The supervisor's end never blocks, so a peer that stops halfway through a message harms only itself.
"""

import socket
from typing import Any, Generic, TypeVar

import msgspec

Message = TypeVar("Message")
MAX_MESSAGE = 64 << 20
"""Room for a picture of the largest frame."""
_HEADER = 4
_CHUNK = 1 << 18


class ChannelClosed(Exception):
    """The peer has gone, has sent nonsense, or does not read."""


class Channel(Generic[Message]):
    """Sends any struct and receives those of `expected`. Blocks only as its socket does."""

    def __init__(self, peer: socket.socket, expected: Any, limit: int = MAX_MESSAGE) -> None:
        self.socket = peer
        self._decoder: msgspec.msgpack.Decoder[Message] = msgspec.msgpack.Decoder(expected)
        self._limit = limit
        self._received, self._unsent = bytearray(), bytearray()

    def fileno(self) -> int:
        return self.socket.fileno()

    @property
    def backlog(self) -> int:
        """Bytes that wait for `flush`."""
        return len(self._unsent)

    def send(self, message: msgspec.Struct) -> None:
        body = msgspec.msgpack.encode(message)
        self._unsent += len(body).to_bytes(_HEADER) + body
        self.flush()

    def flush(self) -> None:
        try:
            while self._unsent:
                del self._unsent[: self.socket.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError as error:
            raise ChannelClosed("the connection is closed") from error

    def receive(self, wait: bool = False) -> list[Message]:
        """Read once, and return the messages that are complete by then."""
        try:
            data = self.socket.recv(_CHUNK, 0 if wait else socket.MSG_DONTWAIT)
        except BlockingIOError:
            return []
        except OSError as error:
            raise ChannelClosed(error.strerror or "there is no answer") from error
        if not data:
            raise ChannelClosed("the connection is closed")
        return self.parse(data)

    def parse(self, data: bytes) -> list[Message]:
        self._received += data
        messages = []
        while len(self._received) >= _HEADER:
            size = int.from_bytes(self._received[:_HEADER])
            if size > self._limit:
                raise ChannelClosed(f"a message is over the limit of {self._limit:,} bytes")
            if len(self._received) < _HEADER + size:
                break
            try:
                messages.append(self._decoder.decode(self._received[_HEADER : _HEADER + size]))
            except (msgspec.MsgspecError, ValueError, RecursionError) as error:
                raise ChannelClosed("a message is malformed") from error
            del self._received[: _HEADER + size]
        return messages

    def close(self) -> None:
        self.socket.close()
