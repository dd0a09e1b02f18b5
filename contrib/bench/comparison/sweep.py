"""Puts and gets of every size: finds where bandwidth drops, and draws plots with gnuplot."""

import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

from comparison.jobs import Times, take_turns
from comparison.libraries import Contest, Place
from comparison.report import print_table, size_name

FLOORS = {"shm": "memcpy", "tcp": "socket"}
OPERATIONS = {"put-latency": "put + quiet", "get-latency": "get"}
Curve = dict[int, float]  # microseconds by size


def curve_of(times: Times, benchmark: str) -> Curve:
    return {size: time for (name, _, size), time in times.items() if name == benchmark}


def drops(curve: Curve) -> str:
    """The sizes that lose more than a fifth of the bandwidth of the size before."""
    shares = {size: size / curve[size] / (less / curve[less]) for less, size in pairwise(curve)}
    found = [f"{size_name(size)} (to {share:.0%})" for size, share in shares.items() if share < 0.8]
    return ", ".join(found) or "none"


def draw(path: Path, title: str, panels: dict[str, dict[str, Curve]]) -> None:
    ticks = ", ".join(f'"{size_name(1 << shift)}" {1 << shift}' for shift in range(0, 29, 7))
    script = [
        "set terminal svg size 960,640 background 'white' font 'sans,12' noenhanced",
        f"set multiplot layout 2,2 title '{title}'",
        f"set logscale xy; set grid; set xtics ({ticks}); set key top left Left reverse",
    ]
    for label, column in (("latency (µs)", "2"), ("bandwidth (MB/s)", "($1/$2)")):
        for operation, curves in panels.items():
            lines = (f"'-' using 1:{column} with lines lw 2 title '{name}'" for name in curves)
            script += [f"set title '{operation}: {label}'", f"plot {', '.join(lines)}"]
            for curve in curves.values():
                script += [*(f"{size} {time}" for size, time in curve.items()), "e"]
        script.append("set key bottom right")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as picture:
        subprocess.run(["gnuplot"], input="\n".join(script), text=True, stdout=picture, check=True)


def sweep(contest: Contest, route: str) -> None:
    if not shutil.which("gnuplot"):
        sys.exit("compare: the plots need gnuplot; install it (Debian: gnuplot-nox)")
    floor = FLOORS.get(route)
    arguments = ["--sizes", "1:256M", "--time", "3", *OPERATIONS]
    jobs = [contest.ours.bench(Place(route), *arguments, *filter(None, [floor]))]
    if floor:  # on verbs a guest takes minutes for one library
        jobs += (peer.bench(Place(route), *arguments) for peer in contest.peers)
    # Each size's best round: a slow spell of the machine would look like a drop.
    results = [
        {key: min(times[key] for times in rounds) for key in rounds[0]}
        for rounds in take_turns((job.times for job in jobs), contest.rounds)
    ]

    panels = {}
    for benchmark, title in OPERATIONS.items():
        pairs = zip(contest.libraries, results, strict=False)
        panels[title] = {library.name: curve_of(times, benchmark) for library, times in pairs}
        if floor:
            panels[title][floor] = curve_of(results[0], floor)
    draw(contest.plots / f"{route}.svg", f"2 PEs, {route}", panels)

    table = [[f"{route} sweep", "Sizes that lose a fifth of the bandwidth"]]
    for benchmark in [*OPERATIONS, *filter(None, [floor])]:
        table.append([OPERATIONS.get(benchmark, benchmark), drops(curve_of(results[0], benchmark))])
    print_table(table)
