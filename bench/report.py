#!/usr/bin/env python3
"""Sets symshape's times beside the peers' and the memory floor.

Usage: report.py FOLDER

Reads the sets that `scripts/bench-gpu` left in FOLDER, prints a Markdown report, and draws FOLDER/chart.svg of the
operations and FOLDER/programs.svg of the programs.
"""

import importlib.util
import json
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

PEERS = {"eager": "PyTorch eager", "compile": "torch.compile", "cupy": "CuPy", "liger": "Liger"}
OURS = {"symshape": "symshape", "dependent": "dependent launch", "bundle": "bundle"}
CHARTS = {"gpu": "chart.svg", "programs": "programs.svg"}
BEST = "best peer"
LARGE_FLOOR_US = 20.0
# A case is lost if it is slower than its best peer by more than both of these.
LOSS_SHARE, LOSS_US = 0.03, 0.3


@dataclass(frozen=True)
class Case:
    name: str
    us: dict[str, float]

    def share(self, who: str) -> float:
        """The floor over a time: 1 is the speed of light."""
        return self.us["floor"] / self.us[who]

    @property
    def lost(self) -> bool:
        return BEST in self.us and self.us["symshape"] > self.us[BEST] + max(LOSS_SHARE * self.us[BEST], LOSS_US)


def read(*paths: Path) -> tuple[list[Case], list[str]]:
    """The cases that have a floor and our time, and the names of the others."""
    times: dict[str, dict[str, float]] = {}
    for path in paths:
        for row in map(json.loads, path.read_text().splitlines()):
            if "id" in row:
                times.setdefault(row["id"], {}).update(row.get("us", {}))
    for us in times.values():
        if peers := [time for peer, time in us.items() if peer in PEERS]:
            us[BEST] = min(peers)
    missing = [name for name, us in times.items() if not {"floor", "symshape"} <= us.keys()]
    return [Case(name, us) for name, us in times.items() if name not in missing], missing


def timed_in_all(cases: list[Case], who: str) -> bool:
    return bool(cases) and all(who in case.us for case in cases)


def mean_share(cases: list[Case], who: str) -> float:
    return statistics.geometric_mean(case.share(who) for case in cases)


def print_cases(cases: list[Case]) -> None:
    names = {"floor": "floor"} | OURS | PEERS
    columns = [who for who in names if any(who in case.us for case in cases)]
    print(f"| case | {' | '.join(names[who] for who in columns)} | floor / ours | best peer / ours |")
    print("| --- |" + " ---: |" * (len(columns) + 2))
    for case in cases:
        times = (f"{case.us[who]:.1f}" if who in case.us else "" for who in columns)
        ratio = f"{case.us[BEST] / case.us['symshape']:.2f}" + " (lost)" * case.lost if BEST in case.us else ""
        print(f"| `{case.name}` | {' | '.join(times)} | {case.share('symshape'):.2f} | {ratio} |")


def print_summary(cases: list[Case], large: list[Case]) -> None:
    names = {who: name for who, name in (OURS | PEERS | {BEST: BEST}).items() if timed_in_all(cases, who)}
    print(f"| mean of floor / time | {' | '.join(names.values())} |\n| --- |" + " ---: |" * len(names))
    for kind, some in {"all": cases, "large": large, "small": [case for case in cases if case not in large]}.items():
        if some:
            print(f"| {len(some)} {kind} | {' | '.join(f'{mean_share(some, who):.3f}' for who in names)} |")
    print(f"\nUnder half their floor: {sum(case.share('symshape') < 0.5 for case in cases)}.")
    if timed_in_all(cases, BEST):
        print(f"Lost: {', '.join(case.name for case in cases if case.lost) or 'none'}.")
        print(f"By over 10%: {sum(case.us['symshape'] > 1.1 * case.us[BEST] for case in cases)}.")
    print(flush=True)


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
    for who, marker, colour in ((BEST, "D", "#023047"), ("eager", "o", "#e85d04")):
        if not timed_in_all(cases, who):
            continue
        label = f"{PEERS.get(who, who)} ({mean_share(cases, who):.2f})"
        axes.scatter(places, [case.share(who) for case in cases], marker=marker, s=14, color=colour, label=label)
    axes.set_xticks(places, [case.name for case in cases], rotation=60, ha="right", rotation_mode="anchor", size=7)
    axes.set(ylabel="memory floor / time", ylim=(0, 1.02), xlim=(-1, len(cases)))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, title=f"{card}; geometric means in brackets")
    figure.savefig(path, metadata={"Date": None})


def report(folder: Path, name: str) -> list[str]:
    """Prints one set, draws it if it has a chart, and gives the cases that have no time."""
    peers = folder / f"{name}.peers.jsonl"
    machine = json.loads(peers.read_text().splitlines()[0])
    cases, missing = read(peers, folder / f"{name}.symshape.jsonl")
    large = [case for case in cases if case.us["floor"] > LARGE_FLOOR_US]
    print(f"## {name}\n")
    (print_sweep if name == "sweep" and not missing else print_cases)(cases)
    print(f"\n{machine['card']}, PyTorch {machine['torch']}.\n")
    print_summary(cases, large)
    if large and name in CHARTS and importlib.util.find_spec("matplotlib"):
        draw(large, machine["card"], folder / CHARTS[name])
    return missing


def main(folder: Path) -> None:
    sets = sorted(path.name.split(".")[0] for path in folder.glob("*.peers.jsonl"))
    missing = [case for name in sets for case in report(folder, name)]
    if missing:
        sys.exit(f"no time for {', '.join(missing)}; see the benchmark's own messages")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
