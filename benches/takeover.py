#!/usr/bin/env python3
"""Counts the charts whose generated values survive a takeover from Helm, and then an unrelated change.

    deployer sandbox run -- benches/takeover.py BINARY CHART...

It needs helm and kubectl on the PATH. A chart counts if two renders give different Secrets and Helm can install it.
Hooks are not run. Each chart gets a line, and the totals come last.
"""

import json
import subprocess
import sys
from collections import Counter
from typing import Any

Snapshot = dict[str, Any]


def run(*words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)


def generates_secrets(binary: str, chart: str) -> bool:
    def secrets() -> list[str]:
        documents = run(binary, "template", "app", chart, "--no-hooks").stdout.split("\n---\n")
        return [document for document in documents if "\nkind: Secret" in document]

    return secrets() != secrets()


def snapshot(namespace: str) -> tuple[Snapshot, Snapshot]:
    """Each value of each Secret, and each pod template."""
    listing = run("kubectl", "get", "secrets,deployments,statefulsets,daemonsets", "-n", namespace, "-o", "json")
    values: Snapshot = {}
    templates: Snapshot = {}
    for item in json.loads(listing.stdout)["items"]:
        name = f"{item['kind']}/{item['metadata']['name']}"
        if item["kind"] != "Secret":
            templates[name] = item["spec"]["template"]
        elif item["type"] != "helm.sh/release.v1":
            values |= {f"{name}:{key}": value for key, value in item.get("data", {}).items()}
    return values, templates


def changed(before: Snapshot, after: Snapshot) -> list[str]:
    return [name for name, value in before.items() if after.get(name) != value]


def take_over(binary: str, chart: str, namespace: str) -> tuple[str, str]:
    """The outcome, and what there is to say about it."""
    release = ("app", chart, "-n", namespace, "--no-hooks")
    if run("helm", "install", *release, "--create-namespace").returncode != 0:
        return "not installed by Helm", ""
    values, templates = snapshot(namespace)
    restarted: set[str] = set()
    for flags in [(), ("--set", "unrelated=1")]:
        outcome = run(binary, "ensure-chart", *release, "--skip-schema-validation", *flags)
        if outcome.returncode != 0:
            message = " ".join(outcome.stderr.split())[:300]
            if "cannot be kept" in outcome.stderr:
                return "refused", message
            return "failed" if run("helm", "upgrade", *release).returncode == 0 else "failed, as with Helm", message
        new_values, new_templates = snapshot(namespace)
        if lost := changed(values, new_values):
            return "changed", " ".join(lost)
        restarted.update(changed(templates, new_templates))
    return "kept, with new pods" if restarted else "kept", " ".join(sorted(restarted))


def main() -> None:
    binary, *charts = sys.argv[1:]
    totals: Counter[str] = Counter()
    for number, chart in enumerate(chart for chart in charts if generates_secrets(binary, chart)):
        namespace = f"takeover-{number}"
        outcome, detail = take_over(binary, chart, namespace)
        # Objects of the whole cluster would be in the next chart's way.
        run("helm", "uninstall", "app", "-n", namespace, "--no-hooks")
        totals[outcome] += 1
        print(f"{outcome}: {chart} {detail}", flush=True)
    print(dict(totals))


if __name__ == "__main__":
    main()
