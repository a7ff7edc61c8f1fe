#!/usr/bin/env python3
"""Profiles kernels with Nsight Compute, and says what bounds each. Usage: counters.py KERNELS_GEN [CASES.jsonl]

By default it takes one of the benchmark's cases for each family, and a case must be one launch. It prints a Markdown
table. The profiler empties the caches before a launch and does not wait for them to be written back, so its times are
not the benchmark's.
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

FAMILIES = {
    "map/swiglu-bf16": "element-wise",
    "tri/square-f16": "triangles",
    "tri/batch-3x3-f32": "of tiny matrices",
    "tri/column-major-f32": "transposed",
    "odd/transposed-f16": "of odd sizes",
    "tri/inplace-f16": "in place",
    "tri/inplace-batch-64-bf16": "in place, in short rows",
    "tri/permuted-19": "in place, of short stretches",
    "row/sum-bf16": "row reductions",
    "row/pool-7x7-f16": "of short odd rows",
    "full/sum-int8": "of bytes",
    "stat/argmax-vocab-bf16": "`argmax`",
    "col/bias-grad-bf16": "column reductions",
    "col/odd-f32": "of odd width",
    "reduce/dense-33": "of bytes, over tiny runs",
    "reduce/permuted-82": "of a few megabytes",
    "reduce/permuted-123": "turned results",
    "diagonal/sum-f32": "diagonals",
    "norm/rms-4096-bf16": "norms",
    "softmax/causal-bf16": "masked softmax",
    "softmax/rows-197-f16": "softmax of short odd rows",
    "softmax/vocab-128256-bf16": "of rows held by a cluster",
    "softmax/channels-f16": "of columns",
    "quant/token-fp8": "quantisers",
    "quant/rms-fp8": "after a norm",
    "decode/add-rms-32": "decoding steps",
}

Launch = dict[str, str]


def profile(command: str, cases: list[str]) -> list[Launch]:
    """One run of each case. The dump fills the tensors with copies, so every kernel is a case's."""
    metrics = ",".join([TIME, *SHARES.values(), *TRAFFIC.values()])
    with tempfile.NamedTemporaryFile("w") as file, tempfile.NamedTemporaryFile("r") as log:
        print(*cases, sep="\n", file=file, flush=True)
        options = ["--clock-control=none", "--csv", "--page=raw", "--print-units=base", f"--log-file={log.name}"]
        bench = [command, "bench", file.name, "--dump"]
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


def read(*paths: Path) -> dict[str, str]:
    """Each case's line, by its name."""
    lines = (line for path in paths for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip())
    return {json.loads(line)["id"]: line for line in lines}


def main(command: str, path: str | None = None) -> None:
    cases = read(Path(path)) if path else read(*Path(__file__).parent.glob("*.jsonl"))
    names = list(cases if path else FAMILIES)
    launches = profile(command, [cases[name] for name in names])
    if len(launches) != len(names):
        sys.exit(f"{len(names)} cases made {len(launches)} launches; leave out those that are not one launch")
    print("| family | case | µs |", *(f"{name} |" for name in [*TRAFFIC, *SHARES]), "bound |")
    print("| --- | --- |", "---: | " * (1 + len(TRAFFIC) + len(SHARES)) + "--- |")
    for name, launch in zip(names, launches):
        traffic = (f"{number(launch, metric) / 1e6:.0f} |" for metric in TRAFFIC.values())
        shares = (f"{number(launch, metric):.0f}% |" for metric in SHARES.values())
        start = f"| {FAMILIES.get(name, '')} | `{name}` | {number(launch, TIME) / 1e3:.1f} |"
        print(start, *traffic, *shares, f"{bound(launch)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
