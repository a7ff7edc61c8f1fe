#!/usr/bin/env python3
"""Sets symshape's times beside the peers' and the memory floor.

Usage: report.py FOLDER

Reads what `scripts/bench-gpu` left in FOLDER, prints a Markdown report, and draws FOLDER/chart.svg.
"""

import json
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

PEERS = {"eager": "PyTorch eager", "compile": "torch.compile", "cupy": "CuPy"}
LARGE_FLOOR_US = 20.0
# A case is lost if it is slower than its best peer by more than both of these.
LOSS_SHARE, LOSS_US = 0.03, 0.3


@dataclass(frozen=True)
class Case:
    name: str
    us: dict[str, float]

    @property
    def best_peer(self) -> float:
        return min(time for peer, time in self.us.items() if peer in PEERS)

    def share(self, who: str) -> float:
        """The floor over a time: 1 is the speed of light."""
        return self.us["floor"] / (self.best_peer if who == "best" else self.us[who])

    @property
    def lost(self) -> bool:
        return self.us["symshape"] > self.best_peer + max(LOSS_SHARE * self.best_peer, LOSS_US)


def read(*paths: Path) -> list[Case]:
    times: dict[str, dict[str, float]] = {}
    for path in paths:
        for row in map(json.loads, path.read_text().splitlines()):
            if "id" in row:
                times.setdefault(row["id"], {}).update(row.get("us", {}))
    missing = [name for name, us in times.items() if not {"floor", "symshape"} <= us.keys()]
    if missing:
        sys.exit(f"no time for {', '.join(missing)}; see the benchmark's own messages")
    return [Case(name, us) for name, us in times.items()]


def mean_share(cases: list[Case], who: str) -> float:
    return statistics.geometric_mean(case.share(who) for case in cases)


def print_cases(cases: list[Case]) -> None:
    print(f"| case | floor | symshape | {' | '.join(PEERS.values())} | floor / ours | best peer / ours |")
    print("| --- |" + " ---: |" * (len(PEERS) + 4))
    for case in cases:
        times = (f"{case.us[who]:.1f}" if who in case.us else "" for who in ("floor", "symshape", *PEERS))
        ratio = f"{case.best_peer / case.us['symshape']:.2f}" + " (lost)" * case.lost
        print(f"| `{case.name}` | {' | '.join(times)} | {case.share('symshape'):.2f} | {ratio} |")


def print_sweep(sweep: list[Case]) -> None:
    shares = {case.name: f"{case.share('symshape'):.2f}" for case in sweep}
    shapes = [name.rsplit("/", 1)[1] for name in shares if "/dim0/" in name]
    print("| shape | dim 0 | dim 1 | odd shape | dim 0 | dim 1 |\n" + "| --- | ---: | ---: " * 2 + "|")
    for pair in zip(shapes[::2], shapes[1::2]):
        cells = (f"{shape} | {shares[f'sweep/dim0/{shape}']} | {shares[f'sweep/dim1/{shape}']}" for shape in pair)
        print(f"| {' | '.join(cells)} |")


def draw(cases: list[Case], card: str, path: Path) -> None:
    import matplotlib

    matplotlib.use("svg")
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "symshape", "font.size": 9})
    figure, axes = pyplot.subplots(figsize=(10, 4.6), layout="constrained")
    places = range(len(cases))
    label = f"symshape ({mean_share(cases, 'symshape'):.2f})"
    axes.bar(places, [case.share("symshape") for case in cases], color="#8ecae6", label=label)
    for who, name, marker, colour in (("best", "best peer", "D", "#023047"), ("eager", PEERS["eager"], "o", "#e85d04")):
        label = f"{name} ({mean_share(cases, who):.2f})"
        axes.scatter(places, [case.share(who) for case in cases], marker=marker, s=14, color=colour, label=label)
    axes.set_xticks(places, [case.name for case in cases], rotation=60, ha="right", rotation_mode="anchor", size=7)
    axes.set(ylabel="memory floor / time", ylim=(0, 1.02), xlim=(-1, len(cases)))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, title=f"{card}; geometric means in brackets")
    figure.savefig(path, metadata={"Date": None})


def main(folder: Path) -> None:
    machine = json.loads((folder / "peers.jsonl").read_text().splitlines()[0])
    everything = read(folder / "peers.jsonl", folder / "symshape.jsonl")
    sweep = [case for case in everything if case.name.startswith("sweep/")]
    cases = [case for case in everything if case not in sweep]
    large = [case for case in cases if case.us["floor"] > LARGE_FLOOR_US]
    print_cases(cases)
    print()
    print_sweep(sweep)
    print(f"\n{machine['card']}, PyTorch {machine['torch']}. Geometric mean of floor / time, {len(large)} large cases:")
    for who in ("symshape", "best", "compile", "eager"):
        print(f"- {PEERS.get(who, who)}: {mean_share(large, who):.3f}")
    print(f"Lost: {', '.join(case.name for case in cases if case.lost) or 'none'}.")
    worst = min(sweep, key=lambda case: case.share("symshape"))
    print(f"Worst of the sweep: {worst.name}, at {worst.share('symshape'):.2f} of its floor.")
    draw(large, machine["card"], folder / "chart.svg")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
