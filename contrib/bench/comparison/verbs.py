"""On an RDMA device: beside the peers and perftest, and staging and leases beside their twins.

Leases: transom-bench-leases lends 256 MiB until the key works and revokes it until the key is dead,
32 times, then registers and deregisters the same memory, and so on in turn. The first lease after
each registration finds the caches empty, and is a row of its own.

Staging: 16 MiB puts and gets, with TRANSOM_REGISTRATION=staged and pinned. The registrations in
steady state are the counters of a staged job, taken from those of one that is twice as long.
"""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

from comparison.jobs import MIB, Job, figures, medians, take_turns
from comparison.libraries import Contest, Place
from comparison.report import duration, print_table, verdict
from comparison.rows import Row, compare_rows

PLACE = Place("verbs")
ROWS = [
    Row("8-byte put + quiet", "put-latency", times_peer=1),
    Row("8-byte get", "get-latency", times_peer=1),
    Row("stream of 8-byte puts, each", "put-rate", times_peer=1),
    Row("fetch-add", "fetch-add", times_peer=1),
    Row("stream of 1 MiB puts, each", "put-bandwidth", MIB, times_peer=1),
    Row("stream of 1 MiB gets, each", "get-bandwidth", MIB, times_peer=1),
]


def against(title: str, ours: str, other: str, ratio: float, least: float) -> list[str]:
    return [title, ours, other, f"{ratio:.3g} (≥ {least}: {verdict(ratio >= least)})"]


def bandwidths(title: str, ours: float, other: float, least: float) -> list[str]:
    return against(title, f"{ours:.1f} MB/s", f"{other:.1f} MB/s", ours / other, least)


def perftest(program: str) -> Callable[[], float]:
    command = [program, "-F", "-x", "1", "-s", str(MIB), "-n", "32", "--output=bandwidth"]

    def run() -> float:
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            time.sleep(3)  # it gives no sign that it listens
            return float(Job([*command, "127.0.0.1"]).run().stdout.split()[-1]) * MIB / 1e6
        finally:
            server.kill()
            server.wait()

    return run


def beside_perftest(contest: Contest, benchmark: str, program: str) -> list[str]:
    job = contest.ours.bench(PLACE, "--sizes", MIB, "--time", 500, benchmark)
    contenders = [lambda: MIB / job.times()[benchmark, "heap", MIB], perftest(program)]
    ours, floor = (statistics.median(each) for each in take_turns(contenders, contest.rounds))
    return bandwidths(f"1 MiB `{benchmark}`, against `{program}`", ours, floor, 0.9)


def leases(contest: Contest) -> list[list[str]]:
    job = Job([str(contest.ours.tools / "transom-bench-leases")])
    keys = medians([job.times() for _ in range(contest.rounds)])
    names = ("first-lease", "lease", "register")
    first, lease, register = (keys[name, "private", 256 * MIB] for name in names)
    title = "lend and revoke 256 MiB, against register and deregister"
    cold = "the same, right after a registration"
    return [
        against(title, duration(lease), duration(register), register / lease, 100),
        [cold, duration(first), duration(register), f"{register / first:.3g}"],
    ]


def staging(contest: Contest) -> list[list[str]]:
    size = 16 * MIB
    transfers = ["put-latency", "get-latency"]

    def job(registration: str, repeats: int = 1) -> Job:
        settings = {"TRANSOM_REGISTRATION": registration, "TRANSOM_STATS": "1"}
        return contest.ours.bench(PLACE, "--sizes", size, *transfers * repeats, **settings)

    rows = []
    turns = take_turns([job("staged").times, job("pinned").times], contest.rounds)
    for name in transfers:
        staged, direct = (size / medians(rounds)[name, "heap", size] for rounds in turns)
        title = f"staged 16 MiB {name.removesuffix('-latency')}, against direct"
        rows.append(bandwidths(title, staged, direct, 0.7))

    # What a longer job counts beyond a shorter one is the steady state.
    short, long = (job("staged", repeats).run().stderr for repeats in (1, 2))
    registrations, rendezvous = (
        sum(figures(long, name)) - sum(figures(short, name))
        for name in ("registrations", "rendezvous")
    )
    title = "registrations in steady state, against staged transfers"
    none = verdict(registrations == 0 and rendezvous > 0)
    return [*rows, [title, str(registrations), str(rendezvous), f"(none: {none})"]]


def compare_verbs(contest: Contest) -> None:
    if not shutil.which("ib_write_bw"):
        sys.exit("compare: the verbs part needs ib_write_bw; install perftest")
    compare_rows(contest, "verbs", PLACE, ROWS)
    put = beside_perftest(contest, "put-bandwidth", "ib_write_bw")
    get = beside_perftest(contest, "get-bandwidth", "ib_read_bw")
    print_table([["verbs", "Transom", "perftest", "Ratio"], put, get])


def compare_executors(contest: Contest) -> None:
    titles = {
        "add": "stream of adds, each",
        "fetch-add": "fetch-add",
        "busy-fetch-add": "fetch-add on a PE that computes",
    }
    jobs = (
        contest.ours.bench(PLACE, "--time", 50, *titles, TRANSOM_ATOMICS=executor).times
        for executor in ("cpu", "nic")
    )
    results = [medians(rounds) for rounds in take_turns(jobs, contest.rounds)]
    rows = (
        [title, *(duration(times[name, "heap", 8]) for times in results)]
        for name, title in titles.items()
    )
    print_table([["executor of atomics", "CPU", "NIC"], *rows])


def compare_registration(contest: Contest) -> None:
    heading = ["registration", "Measured", "Against", "Ratio"]
    print_table([heading, *leases(contest), *staging(contest)])
