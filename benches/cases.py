"""Measures deployer beside Helm, helmfile and kubectl, and prints a Markdown table.

Times are medians of whole processes. The floor is deployer's own requests, replayed with
nothing else to do. Memory, requests and writes are given as "deployer / peer".
"""

import argparse
import json
import os
import re
import tempfile
from pathlib import Path

from measure import HEADING, Bench, Side
from wire import delayed, listening

DEPLOYER = os.environ["DEPLOYER"]
OWN_CHART = f"{Path(__file__).parent.parent}/charts/guestbook:greeting"


def remove(bench: Bench, name: str) -> None:
    bench.run(
        [
            DEPLOYER,
            "remove",
            name,
            "-n",
            "default",
            "--no-hooks",
            "--delete-data",
            "--wait",
        ]
    )
    bench.run(["kubectl", "delete", "crd", "--all"])


def chart_cases(bench: Bench, chart: str, far_away: Path, only: str) -> None:
    path, key = chart.rsplit(":", 1)
    name = Path(path).name
    tools = [[DEPLOYER, "ensure-chart"], ["helm", "upgrade", "--install"]]

    def sides(work: str, tool: list[str]) -> Side:
        def deploy(value: str) -> list[str]:
            return [*tool, name, path, "--set-string", f"{key}={value}"]

        def install() -> None:
            remove(bench, name)
            bench.run(deploy("one"))

        if work == "first install":
            return Side(deploy("one"), lambda: remove(bench, name))
        if work == "one value changed":
            return Side(deploy("two"), install)
        return Side(deploy("one"), install, prepare_each_time=False)

    for via, suffix in [(None, ""), (far_away, ", +50 ms")]:
        for work in ["nothing to change", "one value changed", "first install"]:
            if re.search(only, title := f"{name}, {work}{suffix}"):
                ours, peer = (sides(work, tool) for tool in tools)
                bench.compare(title, ours, peer, via)
    remove(bench, name)


def stack_case(bench: Bench, charts: list[str], only: str) -> None:
    if not re.search(only, title := f"stack of {len(charts)} charts, nothing to change"):
        return
    releases = [
        {
            "name": Path(it).name,
            "namespace": "default",
            "chart": str(Path(it).resolve()),
        }
        for it in charts
    ]
    stack, helmfile = bench.scratch / "stack.yaml", bench.scratch / "helmfile.yaml"
    steps = [release | {"wait": False} for release in releases]
    head = {"apiVersion": "deployer/v1", "kind": "Stack", "name": "bench"}
    stack.write_text(json.dumps(head | {"steps": steps}))
    helmfile.write_text(f"releases: {json.dumps(releases)}\n")

    def clear() -> None:
        for release in releases:
            remove(bench, release["name"])

    def side(command: list[str]) -> Side:
        def install() -> None:
            clear()
            bench.run(command)

        return Side(command, install, prepare_each_time=False)

    ours = side([DEPLOYER, "ensure-stack", "-f", str(stack)])
    bench.compare(title, ours, side(["helmfile", "sync", "--skip-deps", "-f", str(helmfile)]))
    clear()


def yaml_cases(bench: Bench, count: int, only: str) -> None:
    path = bench.scratch / f"{count}.yaml"
    document = "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: object-{0}\n  labels:\n    bench: yaml\ndata:\n  number: '{0}'\n  text: {1}\n"
    path.write_text("".join(document.format(it, "x" * 200) for it in range(count)))

    def clear() -> None:
        everything = "/api/v1/namespaces/default/configmaps?labelSelector=bench"
        # The server gives one request a minute, which may not be enough for all.
        for _ in range(0, count, 1000):
            bench.run(["kubectl", "delete", "--raw", f"{everything}&limit=1000"])

    def side(work: str, tool: list[str]) -> Side:
        command = [*tool, "-f", str(path)]

        def create() -> None:
            clear()
            bench.run(command)

        return Side(command, clear) if work == "new" else Side(command, create, False)

    for work in ["new", "nothing to change"]:
        if re.search(only, title := f"{count:,} objects, {work}"):
            kubectl = side(work, ["kubectl", "apply", "--server-side"])
            ours = side(work, [DEPLOYER, "ensure-yaml"])
            bench.compare(title, ours, kubectl if count <= 1000 else None)
            clear()


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument(
        "--chart",
        action="append",
        metavar="FOLDER:KEY",
        help="a chart, and a string value whose change changes an object (default: our own)",
    )
    parser.add_argument("--stack", nargs="+", metavar="FOLDER", help="the charts of a stack")
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each command")
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows to measure")
    parser.add_argument("--against", metavar="PROGRAM", help="another build of deployer, to be the peer of every row")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), arguments.runs, arguments.against)
        print(HEADING, flush=True)
        with listening(delayed(bench.server, 0.05)) as port:
            far_away = bench.kubeconfig_for(f"https://127.0.0.1:{port}")
            for chart in arguments.chart or [OWN_CHART]:
                chart_cases(bench, chart, far_away, arguments.only)
        if arguments.stack:
            stack_case(bench, arguments.stack, arguments.only)
        for count in [1000, 10000]:
            yaml_cases(bench, count, arguments.only)


if __name__ == "__main__":
    main()
