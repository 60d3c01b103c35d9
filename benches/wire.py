"""What happens between a client and the API server: delaying it, recording it, replaying it."""

import asyncio
import base64
import contextlib
import json
import re
import ssl
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

Reader = asyncio.StreamReader
Writer = asyncio.StreamWriter
Handler = Callable[[Reader, Writer], Awaitable[None]]
# As many as deployer has under way at once.
CONNECTIONS = 32
# These tie a write to one run's objects, and would make its replay a conflict.
PRECONDITIONS = re.compile(rb',?"(resourceVersion|uid)":"[0-9a-f-]+"')


class Server:
    """The sandbox's API server, as its kubeconfig describes it."""

    def __init__(self, kubeconfig: Path) -> None:
        self.text = kubeconfig.read_text()
        self.url = self.field("server")
        self.port = int(self.url.rsplit(":", 1)[1])
        self.token = self.field("token")
        authority = base64.b64decode(self.field("certificate-authority-data"))
        self.tls = ssl.create_default_context(cadata=authority.decode())

    def field(self, name: str) -> str:
        found: list[str] = re.findall(rf'\b{name}: "?([^\s"]+)', self.text)
        return found[0]

    async def connect(self) -> tuple[Reader, Writer]:
        return await asyncio.open_connection("127.0.0.1", self.port, ssl=self.tls)


@contextlib.contextmanager
def listening(handler: Handler) -> Iterator[int]:
    """Serves on a loopback port, which it yields, from a thread of its own."""

    async def serve(reader: Reader, writer: Writer) -> None:
        with contextlib.suppress(OSError, EOFError), contextlib.closing(writer):
            await handler(reader, writer)

    loop = asyncio.new_event_loop()
    listener = loop.run_until_complete(asyncio.start_server(serve, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield listener.sockets[0].getsockname()[1]
    finally:
        loop.call_soon_threadsafe(listener.close)


def delayed(server: Server, round_trip: float) -> Handler:
    """Passes bytes on half a round trip late each way. Opening a connection costs one more."""

    async def pump(reader: Reader, writer: Writer) -> None:
        loop = asyncio.get_running_loop()
        while data := await reader.read(1 << 20):
            loop.call_later(round_trip / 2, send, writer, data)
        await asyncio.sleep(round_trip)
        writer.close()

    def send(writer: Writer, data: bytes) -> None:
        if not writer.is_closing():
            writer.write(data)

    async def handle(reader: Reader, writer: Writer) -> None:
        await asyncio.sleep(round_trip)
        back, onward = await asyncio.open_connection("127.0.0.1", server.port)
        await asyncio.gather(pump(reader, onward), pump(back, writer))

    return handle


@dataclass
class Request:
    head: bytes
    body: bytes

    def is_watch(self) -> bool:
        return b"watch=" in self.head.split(b"\r\n")[0]

    def to_bytes(self, token: str) -> bytes:
        head = re.sub(rb"(?i)\r\ncontent-length: \d+", b"", self.head.rstrip())
        more = f"\r\nauthorization: Bearer {token}\r\ncontent-length: {len(self.body)}"
        return head + more.encode() + b"\r\n\r\n" + self.body


def content_length(head: bytes) -> int | None:
    found = re.search(rb"(?i)\r\ncontent-length: (\d+)", head)
    return int(found[1]) if found else None


class Recording:
    """A plain HTTP proxy that notes requests in phases: a new one begins when none is under way."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.phases: list[list[Request]] = []
        self.unanswered: set[Writer] = set()

    async def handle(self, reader: Reader, writer: Writer) -> None:
        back, onward = await self.server.connect()
        answers = asyncio.create_task(self.pass_answers(back, writer))
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(content_length(head) or 0)
                if not self.unanswered:
                    self.phases.append([])
                self.unanswered.add(writer)
                request = Request(head, body)
                if not request.is_watch():
                    loose = PRECONDITIONS.sub(b"", body).replace(b"{,", b"{")
                    self.phases[-1].append(Request(head, loose))
                onward.write(request.to_bytes(self.server.token))
        finally:
            answers.cancel()
            onward.close()

    async def pass_answers(self, back: Reader, writer: Writer) -> None:
        while data := await back.read(1 << 20):
            self.unanswered.discard(writer)
            writer.write(data)

    def replay(self, until_served: bool = False) -> float:
        """The seconds that the server takes for these requests, over connections that are open already.

        With `until_served`, they include the time until it serves the kinds of the CRDs that the requests write.
        """
        return asyncio.run(self.replay_phases(self.written_crds() if until_served else []))

    def written_crds(self) -> list[Request]:
        return [
            it for phase in self.phases for it in phase if re.match(rb"PATCH \S+/customresourcedefinitions/", it.head)
        ]

    async def replay_phases(self, awaited_crds: list[Request]) -> float:
        connections = [await self.server.connect() for _ in range(CONNECTIONS)]
        phases = [[it.to_bytes(self.server.token) for it in one] for one in self.phases]
        kinds = [kind_of(it) for it in awaited_crds]
        started = time.perf_counter()
        for phase in phases:
            queue = iter(phase)
            await asyncio.gather(*(exchange_all(queue, *each) for each in connections))
        for request, name in kinds:
            while name not in await exchange(request.to_bytes(self.server.token), *connections[0]):
                await asyncio.sleep(0.02)
        elapsed = time.perf_counter() - started
        for _, writer in connections:
            writer.close()
        return elapsed


def kind_of(crd: Request) -> tuple[Request, bytes]:
    """The discovery request for the group of a CRD, and the text that its answer has once the kind is served."""
    spec = json.loads(crd.body)["spec"]
    version = next(it["name"] for it in spec["versions"] if it["served"])
    head = f"GET /apis/{spec['group']}/{version} HTTP/1.1\r\nhost: localhost"
    return Request(head.encode(), b""), f'"name":"{spec["names"]["plural"]}"'.encode()


async def exchange_all(queue: Iterator[bytes], reader: Reader, writer: Writer) -> None:
    for request in queue:
        await exchange(request, reader, writer)


async def exchange(request: bytes, reader: Reader, writer: Writer) -> bytes:
    """Sends one request, and returns the body of the answer."""
    writer.write(request)
    head = await reader.readuntil(b"\r\n\r\n")
    status = int(head.split()[1])
    if status >= 400 and status != 404:
        raise RuntimeError(f"replaying {request[:200]!r} gave {status}")
    if (length := content_length(head)) is not None:
        return await reader.readexactly(length)
    chunks = []
    while size := int(await reader.readline(), 16):
        chunks.append((await reader.readexactly(size + 2))[:-2])
    await reader.readline()
    return b"".join(chunks)
