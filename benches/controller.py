#!/usr/bin/env python3
"""Measures the controller, and prints a Markdown table.

    deployer sandbox run --simulate-workloads -- benches/controller.py BINARY [SIZE...] [--churn MINUTES]

Each release is a chart of a ConfigMap, a Secret and a Deployment, which the controller downloads from loopback. There are
20 releases in a namespace, and each Stack has `--per-stack` of them. With `--churn`, it then changes a release and deletes
an object every second for that long, and prints the memory for each sixth of the time.
"""

import argparse
import functools
import http.client
import http.server
import json
import os
import random
import statistics
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from large_stack import TEMPLATE
from measure import WRITE_VERBS, duration
from wire import Server

HEADING = """\
| Releases | Stacks | Until all are Ready | Repair, median and worst | Idle: requests a minute | Idle: CPU | Memory, MB: peak, idle |
|---|---|---|---|---|---|---|"""
WORKLOAD = """\
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }} }
spec:
  replicas: 0
  selector: {matchLabels: {app: {{ .Release.Name }} } }
  template:
    metadata: {labels: {app: {{ .Release.Name }} } }
    spec: {containers: [{name: app, image: registry.example/app}]}
"""
STACKS = "/apis/deployer.dev/v1"
REPAIRS = 20


class QuietFiles(http.server.SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


class Site:
    """A controller, and the Stacks of one size."""

    def __init__(self, binary: Path, scratch: Path, chart: str, size: int, per_stack: int) -> None:
        self.kubeconfig = Path(os.environ["KUBECONFIG"])
        self.server = Server(self.kubeconfig)
        self.chart, self.size, self.per_stack = chart, size, per_stack
        self.command = [str(binary), "controller", "--allow-source", "127.0.0.1", "--cache-dir", str(scratch)]
        self.log = scratch / "log"

    def request(self, method: str, path: str, body: object = None) -> Any:
        connection = http.client.HTTPSConnection("127.0.0.1", self.server.port, context=self.server.tls)
        headers = {"Authorization": f"Bearer {self.server.token}", "Content-Type": "application/apply-patch+yaml"}
        connection.request(method, path, json.dumps(body) if body else None, headers)
        response = connection.getresponse()
        answer = json.load(response)
        connection.close()
        if response.status >= 400 and response.status != 404:
            sys.exit(f"{method} {path}: {answer['message']}")
        return None if response.status == 404 else answer

    def apply(self, collection: str, api_version: str, kind: str, name: str, **keys: object) -> None:
        body = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **keys}
        self.request("PATCH", f"{collection}/{name}?fieldManager=bench&force=true", body)

    def team(self, release: int) -> str:
        return f"team-{self.size}-{self.per_stack}-{release // 20}"

    def config_map(self, release: int) -> str:
        return f"/api/v1/namespaces/{self.team(release)}/configmaps/app-{release}"

    def write_stack(self, first: int, level: str) -> None:
        releases = range(first, min(first + self.per_stack, self.size))
        apps = [{"name": f"app-{n}", "namespace": self.team(n), "chart": self.chart} for n in releases]
        steps = [{**app, "values": {"level": level if n == 0 else "info"}} for n, app in enumerate(apps)]
        collection = f"{STACKS}/namespaces/{self.team(first)}/stacks"
        self.apply(collection, "deployer.dev/v1", "Stack", f"stack-{first}", spec={"steps": steps})

    def prepare(self) -> None:
        rbac = "rbac.authorization.k8s.io"
        accounts = {"kind": "Group", "name": "system:serviceaccounts"}
        keys = {"roleRef": {"kind": "ClusterRole", "name": "edit"}, "subjects": [accounts]}
        self.apply(f"/apis/{rbac}/v1/clusterrolebindings", f"{rbac}/v1", "ClusterRoleBinding", "bench", **keys)
        for release in range(0, self.size, 20):
            self.apply("/api/v1/namespaces", "v1", "Namespace", self.team(release))
        for first in range(0, self.size, self.per_stack):
            self.write_stack(first, "info")

    def until(self, condition: Callable[[], object], pause: float) -> float:
        started = time.perf_counter()
        while not condition():
            if self.process.poll() is not None or time.perf_counter() - started > 900:
                sys.exit(f"the controller has ended or is stuck:\n{self.log.read_text()[-2000:]}")
            time.sleep(pause)
        return time.perf_counter() - started

    def usage(self, key: str) -> float:
        """A figure of the controller's memory, in MB."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(key)) / 1024

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def await_rest(self) -> None:
        before = -1.0
        while self.cpu_seconds() - before > 0.02:
            before = self.cpu_seconds()
            time.sleep(2)

    def repair_time(self, release: int) -> float:
        self.request("DELETE", self.config_map(release))
        return self.until(lambda: self.request("GET", self.config_map(release)), 0.01)

    def idle(self, seconds: float) -> tuple[float, float]:
        """Requests a minute, and the share of one core. It fails if anything but the Lease is written."""
        audit = self.kubeconfig.with_name("audit.log")
        offset, used = audit.stat().st_size, self.cpu_seconds()
        time.sleep(seconds)
        used = self.cpu_seconds() - used
        with audit.open("rb") as log:
            log.seek(offset)
            events = [json.loads(line) for line in log if line.endswith(b"\n")]
        requests = [it for it in events if it["stage"] == "RequestReceived" and it["user"]["username"] == "admin"]
        writes = [
            it["requestURI"] for it in requests if it["verb"] in WRITE_VERBS and "/leases/" not in it["requestURI"]
        ]
        if writes:
            sys.exit(f"the idle controller wrote {writes[:5]}")
        return len(requests) * 60 / seconds, used / seconds

    def churn(self, minutes: float, chance: random.Random) -> None:
        memory = []
        for _ in range(6):
            samples, end = [], time.monotonic() + minutes * 10
            while time.monotonic() < end:
                self.write_stack(chance.randrange(0, self.size, self.per_stack), f"level-{chance.getrandbits(32)}")
                self.request("DELETE", self.config_map(chance.randrange(self.size)))
                time.sleep(1)
                samples.append(self.usage("VmRSS"))
            memory.append(f"{statistics.median(samples):.0f}")
        print(f"\nMedian memory in each sixth of {minutes:g} minutes of changes: {', '.join(memory)} MB", flush=True)
        print(f"Peak: {self.usage('VmHWM'):.0f} MB", flush=True)

    def measure(self, idle_seconds: float, churn_minutes: float) -> None:
        self.prepare()
        stacks, chance = len(range(0, self.size, self.per_stack)), random.Random(1)
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(self.command, stderr=log)
        try:
            ready = self.until(lambda: self.log.read_text().count(": Succeeded: ") >= stacks, 0.1)
            self.await_rest()
            repairs = [self.repair_time(release) for release in chance.sample(range(self.size), REPAIRS)]
            self.await_rest()
            requests, cpu = self.idle(idle_seconds)
            cells = [f"{self.size:,}", f"{stacks:,}", duration(ready)]
            cells += [f"{duration(statistics.median(repairs))}, {duration(max(repairs))}", f"{requests:,.0f}"]
            cells += [f"{cpu:.2%}", f"{self.usage('VmHWM'):.0f}, {self.usage('VmRSS'):.0f}"]
            print(f"| {' | '.join(cells)} |", flush=True)
            if churn_minutes:
                self.churn(churn_minutes, chance)
        finally:
            self.process.terminate()
            self.process.wait()
        for release in range(0, self.size, 20):
            self.request("DELETE", f"{STACKS}/namespaces/{self.team(release)}/stacks")


def serve_chart(scratch: Path) -> str:
    (scratch / "small/templates").mkdir(parents=True)
    (scratch / "small/Chart.yaml").write_text("{apiVersion: v2, name: small, version: 1.0.0}")
    (scratch / "small/templates/app.yaml").write_text(TEMPLATE + WORKLOAD)
    with tarfile.open(scratch / "small.tgz", "w:gz") as archive:
        archive.add(scratch / "small", "small")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(QuietFiles, directory=str(scratch)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/small.tgz"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path, help="the deployer to measure")
    parser.add_argument("sizes", type=int, nargs="*", default=[100, 1000], help="numbers of releases")
    parser.add_argument("--per-stack", type=int, default=10, help="releases in each Stack")
    parser.add_argument("--idle", type=float, default=300, help="seconds to watch it idle; one interval by default")
    parser.add_argument("--churn", type=float, default=0, help="minutes of changes after the last size")
    arguments = parser.parse_args()

    binary = arguments.binary.resolve()
    definition = subprocess.run([binary, "controller", "crd"], check=True, capture_output=True).stdout
    subprocess.run([binary, "ensure-yaml", "-f", "-", "--wait"], input=definition, check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as scratch:
        chart = serve_chart(Path(scratch))
        print(HEADING, flush=True)
        for size in arguments.sizes:
            churn = arguments.churn if size == arguments.sizes[-1] else 0
            Site(binary, Path(scratch), chart, size, arguments.per_stack).measure(arguments.idle, churn)


if __name__ == "__main__":
    main()
