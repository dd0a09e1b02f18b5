"""Natural OpenSHMEM loops beside their twins in hand-written MPI. twins.c times both.

The two versions take 14 turns in one job. Each PE makes 262,144 operations at random places of all
PEs' tables, of 65,536 words each. The twin sorts the indices into buckets for MPI_Alltoallv, and
exchanges columns, as a datatype, and notes with MPI_Sendrecv.
"""

import statistics
from collections.abc import Iterator
from pathlib import Path

from comparison.jobs import take_turns
from comparison.libraries import Contest, Place
from comparison.report import duration, print_table, verdict

ONE_HOST = Place("shm")
TWO_HOSTS = Place("tcp", hosts=2)
LONGEST_SPIN = 100  # microseconds

# The title, the row of twins.c, and the target: at most so many times MPI's time.
ROWS: dict[Place, list[tuple[str, str, float | None]]] = {
    TWO_HOSTS: [
        ("`shmem_long_atomic_add` to random places", "add", 2),
        ("`shmem_long_p` likewise", "p", 2),
        ("8-byte `get_nbi` likewise, one quiet", "get", 2.5),
        ("8-byte item of a remote queue", "queue", 1.5),
        ("`iput` and quiet of a column of 1,024", "iput", 1),
        ("the same, beside MPI with an acknowledgement", "iput-ack", None),
        ("`iget` of that column", "iget", 1.3),
        ("64-byte put, fence, flag, wait", "notify", 1.1),
        ("round trip of a put and a spin on plain loads", "spin", None),
    ],
    ONE_HOST: [
        ("`shmem_long_atomic_add` to random places", "add", 2),
        ("8-byte item of a remote queue", "queue", 1.5),
    ],
}


def measure(contest: Contest, title: str, place: Place) -> Iterator[list[str]]:
    program = contest.ours.build("twins", [Path(__file__).with_suffix(".c")])
    job = contest.ours.start(place, program, *(name for _, name, _ in ROWS[place]))
    (rounds,) = take_turns([job.times], contest.rounds)
    yield [title, "Transom", "Hand-written MPI", "Transom / MPI"]
    for heading, name, target in ROWS[place]:
        pairs = [(times[name, "heap", 8], times[name, "mpi", 8]) for times in rounds]
        ratio = statistics.median(pair[0] / pair[1] for pair in pairs)
        goal = f" (≤ {target}: {verdict(ratio <= target)})" if target else ""
        ours, theirs = (statistics.median(each) for each in zip(*pairs, strict=True))
        if name == "spin":
            goal = f" (≤ {duration(LONGEST_SPIN)}: {verdict(ours <= LONGEST_SPIN)})"
        yield [heading, duration(ours), duration(theirs), f"{ratio:.2f}{goal}"]


def compare_twins(contest: Contest) -> None:
    print_table(measure(contest, "two hosts, TCP", TWO_HOSTS))
    print_table(measure(contest, "one host", ONE_HOST))
