"""What a PE costs in time, memory, descriptors and connections, in a small job and a larger."""

import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from comparison.jobs import Job, figures, take_turns
from comparison.libraries import Contest, Library, Place
from comparison.report import duration, print_table, verdict

SOURCES = [Path(__file__).with_suffix(".c")]
Costs = dict[str, float]


def costs_of(job: Job) -> Callable[[], Costs]:
    """A run gives each figure's largest value among the PEs."""

    def run() -> Costs:
        start = time.monotonic()
        result = job.run()
        costs = {"job_us": (time.monotonic() - start) * 1e6}
        for name in ("init_us", "resident_kib", "descriptors", "connections"):
            costs[name] = max(figures(result.stdout + result.stderr, name), default=0)
        return costs

    return run


def measure(jobs: list[Job], rounds: int) -> list[Costs]:
    return [
        {name: statistics.median(costs[name] for costs in each) for name in each[0]}
        for each in take_turns(map(costs_of, jobs), rounds)
    ]


def job_of(library: Library, place: Place, **settings: str) -> Job:
    return library.start(place, library.build("footprint", SOURCES), **settings)


def bare_job(ours: Library, place: Place) -> Job:
    """Transom's oshcc also builds programs that use only its MPI, but links them with Transom."""
    makefile = (ours.tools.parent / "Makefile").read_text()
    compiler = re.search(r"^MPICC = (.+)$", makefile, re.MULTILINE)
    if not compiler:
        sys.exit(f"compare: the Makefile in {ours.tools.parent} names no MPICC; configure again")
    return ours.start(place, ours.build("bare", SOURCES, "-DBARE_MPI", compiler=compiler[1]))


def mebibytes(kibibytes: float) -> str:
    return f"{kibibytes / 1024:.1f} MiB"


def milliseconds(microseconds: float) -> str:
    return f"{microseconds / 1000:.0f} ms"


def compare_startup(contest: Contest) -> None:
    place = Place("shm")
    jobs = [bare_job(contest.ours, place), *(job_of(each, place) for each in contest.libraries)]
    bare, *costs = measure(jobs, 3 * contest.rounds)
    table = [["startup", *(each.name for each in contest.libraries), "Bare MPI", "Beyond bare MPI"]]
    for title, name, show, most in (
        ("a job that only starts and ends", "job_us", milliseconds, 20_000),
        ("resident memory of a PE", "resident_kib", mebibytes, 4096),
    ):
        extra = costs[0][name] - bare[name]
        target = f"{show(extra)} (≤ {show(most)}: {verdict(extra <= most)})"
        table.append([title, *(show(each[name]) for each in [*costs, bare]), target])
    print_table(table)


def compare_scale(contest: Contest) -> None:
    table = [["8 hosts; the most of any PE", "init", "Resident", "Descriptors", "Connections"]]
    for pes in (8, 64):
        place = Place("tcp", pes, hosts=8)
        jobs = [job_of(contest.ours, place, TRANSOM_STATS="1"), bare_job(contest.ours, place)]
        for name, costs in zip(("Transom", "bare MPI"), measure(jobs, contest.rounds), strict=True):
            counts = (f"{costs[n]:.0f}" if costs[n] else "" for n in ("descriptors", "connections"))
            held = [duration(costs["init_us"]), mebibytes(costs["resident_kib"]), *counts]
            table.append([f"{pes} PEs, {name}", *held])
    print_table(table)
