"""The tables of times, each row beside the peers and a floor, and against its target."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from comparison.jobs import KIB, MIB, Times, medians, take_turns
from comparison.libraries import Contest, Peer, Place
from comparison.report import duration, print_table, size_name, verdict


@dataclass(frozen=True)
class Row:
    title: str
    benchmark: str
    size: int = 8
    memory: str = "heap"
    floor: str | None = None
    short_samples: bool = True
    times_peer: float | None = None  # a target: so many times as fast as the best peer
    times_floor: float | None = None  # a target: at most so many times the floor's time


def copies(floor: str, limit: float, *sizes: int) -> list[Row]:
    return [
        Row(f"{size_name(size)} {title}", benchmark, size, floor=floor, times_floor=limit)
        for size in sizes
        for title, benchmark in (("put + quiet", "put-latency"), ("get", "get-latency"))
    ]


APPLICATIONS = [
    Row("halo exchange of 8 KiB", "halo", 8 * KIB),
    Row("random update in 64 MiB, each", "gups", 64 * MIB),
]

TABLES = {
    "shm": (
        Place("shm"),
        [
            Row("8-byte put + quiet", "put-latency", floor="store-fence", times_peer=5),
            Row("8-byte get", "get-latency", times_peer=5),
            Row("`shmem_long_p` stream, each", "p-rate", times_peer=5),
            Row("put + quiet on a context", "ctx-put-latency", times_peer=5),
            Row("get on a context", "ctx-get-latency", times_peer=5),
            Row("stream on a context, each", "ctx-p-rate", times_peer=5),
            Row("fetch-add", "fetch-add", floor="locked-add", times_peer=4),
            Row("put and wait, round trip", "ping-pong", floor="cache-line", times_floor=1.2),
            Row("8-byte reduce", "reduce", times_peer=2),
            Row("8-byte broadcast", "broadcast", times_peer=2),
            Row("8-byte fcollect", "fcollect", times_peer=2),
            Row("barrier", "barrier", 0, times_peer=2),
            Row("put + quiet to a global", "put-latency", memory="global", times_peer=50),
            Row("1 MiB reduce", "reduce", MIB, times_peer=2),
            *copies("memcpy", 1.05, MIB, 4 * KIB, 64 * KIB, 16 * MIB, 256 * MIB),
            *APPLICATIONS,
        ],
    ),
    "crowded": (Place("shm", pes=8), [Row("barrier of 8 PEs", "barrier", 0, times_peer=2)]),
    "tcp": (
        Place("tcp"),
        [
            Row(
                "8-byte put + quiet", "put-latency", floor="socket", times_peer=1, times_floor=1.15
            ),
            Row("8-byte get", "get-latency", floor="socket", times_peer=1, times_floor=1.15),
            Row("fetch-add", "fetch-add", floor="socket", times_peer=1, times_floor=1.15),
            Row("stream of 8-byte puts, each", "put-rate", times_peer=20),
            Row("8-byte get from a busy target", "busy-get", floor="socket", short_samples=False),
            *copies("socket", 1.15, MIB),
            *APPLICATIONS,
        ],
    ),
    # The peers hand collectives to MPI, which uses shared memory on one host whatever UCX is told.
    "hosts": (
        Place("tcp", hosts=2),
        [Row("barrier", "barrier", 0, times_peer=1), Row("8-byte reduce", "reduce", times_peer=1)],
    ),
}


def cells_of(row: Row, our_rounds: list[Times], peers: list[Times], rivals: int) -> list[str]:
    key = (row.benchmark, row.memory, row.size)
    ours = medians(our_rounds)[key]
    theirs = [times[key] for times in peers]
    lead = min(theirs[:rivals]) / ours
    against_peers = f"{lead:.2f}"
    if row.times_peer:
        against_peers += f" (≥ {row.times_peer}: {verdict(lead >= row.times_peer)})"
    cells = [row.title, duration(ours), *map(duration, theirs), against_peers]
    if not row.floor:
        return [*cells, "", ""]
    # The floor ran in the same job, so each round has a ratio of its own.
    floor = (row.floor, row.memory, row.size)
    ratio = statistics.median(times[key] / times[floor] for times in our_rounds)
    against_floor = f"{ratio:.2f}"
    if row.times_floor:
        against_floor += f" (≤ {row.times_floor}: {verdict(ratio <= row.times_floor)})"
    return [*cells, duration(medians(our_rounds)[floor]), against_floor]


def measure(contest: Contest, title: str, place: Place, rows: list[Row]) -> Iterator[list[str]]:
    names = [library.name for library in contest.libraries]
    yield [title, *names, "Best peer / Transom", "Floor", "Transom / floor"]
    # A baseline comes last, and is the one to beat only if there is no other.
    rivals = sum(isinstance(peer, Peer) for peer in contest.peers) or 1
    for (size, memory, short), each in groupby(rows, lambda r: (r.size, r.memory, r.short_samples)):
        alike = list(each)
        # A shared machine changes speed within a second, so a job's rows take turns too.
        repeats = 9 if short and size <= MIB and place.route != "verbs" else 1
        options = ["--sizes", size or 8, "--memory", memory, "--time", 3 if repeats > 1 else 50]
        benchmarks = [row.benchmark for row in alike]
        floors = {row.floor for row in alike if row.floor}
        jobs = [contest.ours.bench(place, *options, *[*benchmarks, *floors] * repeats)]
        jobs += (peer.bench(place, *options, *benchmarks * repeats) for peer in contest.peers)
        ours, *peers = take_turns((job.times for job in jobs), contest.rounds)
        yield from (cells_of(row, ours, list(map(medians, peers)), rivals) for row in alike)


def compare_rows(contest: Contest, title: str, place: Place, rows: list[Row]) -> None:
    print_table(measure(contest, title, place, rows))
