"""Runs deployer and a peer in turn from the same state, and prints a row of a table."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from wire import Recording, Server, listening

WRITE_VERBS = {"create", "update", "patch", "delete", "deletecollection"}
HEADING = """\
| Work | deployer | Peer | Ratio | Floor | Memory, MB | Requests | Writes |
|---|---|---|---|---|---|---|---|"""


@dataclass
class Side:
    command: list[str]
    # Brings the cluster to the state that the command starts from.
    prepare: Callable[[], object]
    # False if running the command leaves it in that state.
    prepare_each_time: bool = True


@dataclass
class Figures:
    seconds: float
    megabytes: float
    requests: int
    writes: int


class Bench:
    def __init__(self, scratch: Path, runs: int, other_build: str | None = None) -> None:
        """With `other_build`, that build of deployer is the peer of every row."""
        self.scratch = scratch
        self.other_build = other_build
        self.runs = runs
        self.kubeconfig = Path(os.environ["KUBECONFIG"])
        self.server = Server(self.kubeconfig)

    def run(self, command: list[str], kubeconfig: Path | None = None) -> float:
        """The seconds from the start of the process to its end."""
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.scratch),
            "KUBECONFIG": str(kubeconfig or self.kubeconfig),
        }
        log = self.scratch / "output"
        with log.open("wb") as output:
            started = time.perf_counter()
            code = subprocess.call(command, env=environment, stdout=output, stderr=output)
            elapsed = time.perf_counter() - started
        if code != 0:
            sys.exit(f"{' '.join(command)} failed:\n{log.read_text()[-2000:]}")
        return elapsed

    def kubeconfig_for(self, url: str) -> Path:
        path = self.scratch / f"kubeconfig-{url.rsplit(':', 1)[1]}"
        path.touch(0o600)
        path.write_text(self.server.text.replace(self.server.url, url))
        return path

    def compare(self, title: str, ours: Side, peer: Side | None, via: Path | None = None) -> None:
        """`via` is the kubeconfig of a slower way to the server, which has no floor."""
        if self.other_build:
            return self.compare_builds(title, ours, self.other_build, via)
        mine = self.measure(ours, via)
        floor = "" if via else self.floor(ours)
        print_row(title, [mine, self.measure(peer, via)] if peer else [mine], floor)

    def compare_builds(self, title: str, side: Side, other: str, via: Path | None = None) -> None:
        """Runs the command with the `other` build too. The two take turns, so that a busy moment slows both."""
        commands = [side.command, [other, *side.command[1:]]]
        times: list[list[float]] = [[], []]
        figures: list[Figures] = []
        for turn in range(-2, 2 * self.runs):
            if side.prepare_each_time or not figures:
                side.prepare()
            if turn < 0:
                figures.append(self.observe(commands[turn], via))
            else:
                await_quiet()
                # The order is AB, BA, AB and so on, because the server's own work can repeat with every second run.
                which = (turn + turn // 2) % 2
                times[which].append(self.run(commands[which], via))
        for it, seconds in zip(figures, times):
            it.seconds = statistics.median(seconds)
        print_row(title, figures, "")

    def measure(self, side: Side, via: Path | None) -> Figures:
        # The first run warms the caches and gives all but the time.
        side.prepare()
        figures = self.observe(side.command, via)
        figures.seconds = self.median(side, lambda: self.run(side.command, via))
        return figures

    def observe(self, command: list[str], via: Path | None = None) -> Figures:
        """The figures of a single run."""
        peak, audit = self.scratch / "peak", self.kubeconfig.with_name("audit.log")
        offset = audit.stat().st_size
        seconds = self.run(["time", "-f", "%M", "-o", str(peak), *command], via)
        with audit.open("rb") as log:
            log.seek(offset)
            events = [json.loads(line) for line in log if line.endswith(b"\n")]
        requests = [
            event for event in events if event["stage"] == "RequestReceived" and event["user"]["username"] == "admin"
        ]
        writes = sum(request["verb"] in WRITE_VERBS and "dryRun=" not in request["requestURI"] for request in requests)
        return Figures(seconds, int(peak.read_text()) / 1024, len(requests), writes)

    def floor(self, side: Side) -> str:
        recording = Recording(self.server)
        if side.prepare_each_time:
            side.prepare()
        with listening(recording.handle) as port:
            self.run(side.command, self.kubeconfig_for(f"http://127.0.0.1:{port}"))
        floor = duration(self.median(side, recording.replay))
        if recording.written_crds():
            floor += f"; {duration(self.median(side, lambda: recording.replay(until_served=True)))} until served"
        return floor

    def median(self, side: Side, attempt: Callable[[], float]) -> float:
        times = []
        for _ in range(self.runs):
            if side.prepare_each_time:
                side.prepare()
            await_quiet()
            times.append(attempt())
        return statistics.median(times)


def print_row(title: str, both: list[Figures], floor: str) -> None:
    """`both` has deployer's figures, and then the peer's if there is a peer."""
    mine, *peer = both
    cells = [
        title,
        duration(mine.seconds),
        duration(peer[0].seconds) if peer else "",
        f"{peer[0].seconds / mine.seconds:.1f}×" if peer else "",
        floor,
        " / ".join(f"{it.megabytes:.0f}" for it in both),
        " / ".join(str(it.requests) for it in both),
        " / ".join(str(it.writes) for it in both),
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def await_quiet() -> None:
    """The server goes on working after a change of CRDs, which is not the next run's doing."""

    def ticks() -> tuple[int, int]:
        counts = [int(it) for it in Path("/proc/stat").read_text().split()[1:9]]
        return counts[3], sum(counts)

    for _ in range(40):
        idle, total = ticks()
        time.sleep(0.15)
        idle_now, total_now = ticks()
        if idle_now - idle >= 0.85 * (total_now - total):
            return


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"
