#!/usr/bin/env python3
"""Profiles each case's kernel with Nsight Compute, and says what bounds it. Usage: counters.py KERNELS_GEN CASES.jsonl

Prints a Markdown table. The profiler empties the caches before a launch and does not wait for them to be written back,
so its times are not the benchmark's. Of a call that takes several launches, the longest is shown.
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

TIME = "gpu__time_duration.sum"
# Each is a percentage of what the card can do.
SHARES = {
    "memory": "dram__throughput.avg.pct_of_peak_sustained_elapsed",
    "issue": "sm__issue_active.avg.pct_of_peak_sustained_elapsed",
    "busiest unit": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "warps": "sm__warps_active.avg.pct_of_peak_sustained_active",
}
TRAFFIC = {"read, MB": "dram__bytes_read.sum", "written, MB": "dram__bytes_write.sum"}
SATURATED = 75
SHORT_NANOSECONDS = 20_000

Launch = dict[str, str]


def profile(command: str, cases: str) -> list[Launch]:
    """One run of each case. The dump fills the tensors with copies, so every kernel is a case's."""
    metrics = ",".join([TIME, *SHARES.values(), *TRAFFIC.values()])
    with tempfile.NamedTemporaryFile("r") as log:
        options = ["--clock-control=none", "--csv", "--page=raw", "--print-units=base", f"--log-file={log.name}"]
        bench = [command, "bench", cases, "--dump"]
        subprocess.run(["ncu", *options, f"--metrics={metrics}", *bench], stdout=subprocess.DEVNULL, check=True)
        # The first row has the units.
        return list(csv.DictReader(line for line in log if line.startswith('"')))[1:]


def number(launch: Launch, metric: str) -> float:
    return float(launch[metric].replace(",", ""))


def bound(launch: Launch) -> str:
    memory, _, unit, warps = (number(launch, metric) for metric in SHARES.values())
    if max(memory, unit) >= SATURATED:
        return "bandwidth" if memory >= unit else "instructions"
    return "occupancy" if warps < 50 and number(launch, TIME) > SHORT_NANOSECONDS else "latency"


def main(command: str, cases: str) -> None:
    names = [json.loads(line)["id"] for line in Path(cases).read_text().splitlines()]
    launches = profile(command, cases)
    print("| case | µs |", *(f"{name} |" for name in [*TRAFFIC, *SHARES]), "bound |")
    print("| --- |", "---: | " * (1 + len(TRAFFIC) + len(SHARES)) + "--- |")
    for name, launch in zip(names, launches):
        traffic = (f"{number(launch, metric) / 1e6:.0f} |" for metric in TRAFFIC.values())
        shares = (f"{number(launch, metric):.0f}% |" for metric in SHARES.values())
        print(f"| `{name}` | {number(launch, TIME) / 1e3:.1f} |", *traffic, *shares, f"{bound(launch)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
