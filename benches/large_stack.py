#!/usr/bin/env python3
"""Measures stacks of many small releases, and prints a Markdown table.

    deployer sandbox run -- benches/large_stack.py BINARY [SIZE...]

One `forEach` makes the releases, 20 in a namespace. Each is a chart of a ConfigMap and a Secret.
It fails if the run with nothing to change writes anything. It needs GNU time on the PATH.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from measure import Bench, Side, duration

HEADING = """\
| Releases | Work | Time | Time for each | Memory, MB | Requests | Writes |
|---|---|---|---|---|---|---|"""
STACK = """\
apiVersion: deployer/v1
kind: Stack
name: large
vars: {apps: [], level: info}
steps:
  - name: ${{ item.name }}
    forEach: ${{ vars.apps }}
    namespace: ${{ item.team }}
    chart: chart
    values: {level: "${{ vars.level }}"}
"""
TEMPLATE = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }} }
data: {level: {{ .Values.level }} }
---
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }} }
stringData: {user: {{ .Release.Name }} }
"""


def measure(bench: Bench, binary: str, size: int) -> None:
    apps = bench.scratch / "apps.json"
    apps.write_text(json.dumps({"apps": [{"name": f"app-{n}", "team": f"team-{size}-{n // 20}"} for n in range(size)]}))
    ensure = [binary, "ensure-stack", "-f", str(bench.scratch / "stack.yaml"), "--var-file", str(apps)]
    for work, command in [
        ("first install", ensure),
        ("nothing to change", ensure),
        ("upgrade of all", [*ensure, "--var", "level=debug"]),
        ("rollback", [binary, "stack", "rollback", "large"]),
        ("removal", [binary, "stack", "remove", "large"]),
    ]:
        figures = bench.observe(command)
        if work == "nothing to change":
            if figures.writes:
                sys.exit(f"a run of {size} releases with nothing to change made {figures.writes} writes")
            figures = bench.measure(Side(command, lambda: None), None)
        cells = [f"{size:,}", work, duration(figures.seconds), f"{figures.seconds / size * 1000:.1f} ms"]
        cells += [f"{figures.megabytes:.0f}", f"{figures.requests:,}", f"{figures.writes:,}"]
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path, help="the deployer to measure")
    parser.add_argument("sizes", type=int, nargs="*", default=[100, 1000], help="numbers of releases")
    parser.add_argument("--runs", type=int, default=5, help="timed runs with nothing to change")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), arguments.runs)
        (bench.scratch / "chart/templates").mkdir(parents=True)
        (bench.scratch / "chart/Chart.yaml").write_text("{apiVersion: v2, name: small, version: 1.0.0}")
        (bench.scratch / "chart/templates/app.yaml").write_text(TEMPLATE)
        (bench.scratch / "stack.yaml").write_text(STACK)
        print(HEADING, flush=True)
        for size in arguments.sizes:
            measure(bench, str(arguments.binary.resolve()), size)


if __name__ == "__main__":
    main()
