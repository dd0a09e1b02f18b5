"""Every collective beside the fastest of several MPIs. collectives.c times them all.

Calls are timed back to back, in five samples of 3 ms on the slowest PE. The MPI that Transom uses
takes turns with it in one job. Each peer's MPI, and MPICH if it is installed, has a job of its own.
The twin of collect first gathers the counts, and that of alltoalls packs by hand. broadcast_copy
has MPI's root copy to dest, as a team's must. Between hosts MPICH uses TCP within a host too.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from comparison.jobs import KIB, MIB, Job, Times, medians, take_turns
from comparison.libraries import Contest, Library, Peer, Place
from comparison.report import duration, print_table, size_name, verdict

SOURCE = Path(__file__).with_suffix(".c")
SIZES = [8, 64, 512, 4 * KIB, 16 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB, 16 * MIB]
PLACES = {
    "shm": Place("shm"),
    "hosts": Place("tcp", hosts=2),
    "shared-hosts": Place("tcp", pes=4, hosts=2),
}
ROWS = [
    "barrier",
    "broadcast",
    "broadcast_copy",
    "reduce",
    "collect",
    "fcollect",
    "alltoall",
    "alltoalls",
    "inscan",
    "exscan",
    "reduce_nb",
]
LOCK_TURNS = 100  # as in collectives.c
FLOORS = {"socket_one_way": "bare socket, one way", "socket_both_ways": "bare socket, both ways"}


def mpi_settings(place: Place) -> dict[str, str]:
    """Open MPI's own transports are its fastest here. Debian's MPICH runs on UCX."""
    if place.hosts == 1:
        return {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}
    settings = {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "eth0"}
    return settings | ({"OMPI_MCA_mpi_yield_when_idle": "1"} if place.pes > 2 else {})


def mpi_jobs(contest: Contest, place: Place, arguments: list[str]) -> Iterator[Job]:
    """Of the peers' MPIs, and of MPICH where it is installed."""
    for peer in contest.peers:
        if isinstance(peer, Peer):
            program = peer.build("collectives", [SOURCE], compiler=str(peer.tools / "mpicc"))
            yield place.job(peer.tools / "mpirun", [str(program), *arguments], mpi_settings(place))
    # MPICH never yields, so with more PEs than cores each of its steps takes a time slice.
    if (mpich := shutil.which("mpicc.mpich")) and place.pes <= (os.cpu_count() or 1):
        tools = Path(mpich).parent
        build = Library("MPICH", tools, contest.ours.programs.parent).build
        program = build("collectives", [SOURCE], compiler=mpich)
        yield place.job(tools / "mpirun.mpich", [str(program), *arguments], mpi_settings(place))


def our_job(contest: Contest, place: Place, arguments: list[str]) -> Job:
    program = contest.ours.build("collectives", [SOURCE], "-DWITH_SHMEM")
    return contest.ours.start(place, program, *arguments, **mpi_settings(place))


def sweep(contest: Contest, title: str, place: Place) -> Iterator[list[str]]:
    floors = FLOORS if place.pes == place.hosts else {}
    arguments = [",".join(map(str, SIZES)), *ROWS, *floors]
    jobs = [our_job(contest, place, arguments), *mpi_jobs(contest, place, arguments)]
    results = [medians(each) for each in take_turns([job.times for job in jobs], contest.rounds)]
    ours = results[0]

    def cell(row: str, form: str, size: int) -> str:
        if (row, form, size) not in ours:
            return ""
        ratio = min(times[row, "mpi", size] for times in results) / ours[row, form, size]
        return f"{duration(ours[row, form, size])}, " + (
            f"{ratio:.2f}" if ratio >= 1 else f"**{ratio:.2f}**"
        )

    yield [f"{title}: time, and best MPI / Transom", *map(size_name, SIZES)]
    for row in ROWS:
        for form in ("team", "set"):
            if (row, form, SIZES[0]) in ours:
                yield [f"{row}, {form}", *(cell(row, form, size) for size in SIZES)]
    for row, name in floors.items():
        yield [name, *(duration(ours[row, "team", size]) for size in SIZES)]


def overlap(contest: Contest) -> Iterator[list[str]]:
    yield ["1 MiB sum", "Blocking", "Start", "Wait after a sleep", "MPI's wait", "Turn at a lock"]
    for title, place in PLACES.items():
        job = our_job(contest, place, [str(MIB), "overlap", "lock"])
        times: Times = medians(take_turns([job.times], contest.rounds)[0])
        blocking, start, wait = (
            times[f"overlap_{step}", "team", MIB] for step in ("blocking", "start", "wait")
        )
        yield [
            title,
            duration(blocking),
            duration(start),
            f"{duration(wait)} (≤ a tenth: {verdict(wait <= blocking / 10)})",
            duration(times["overlap_wait", "mpi", MIB]),
            duration(times["lock", "team", MIB] / LOCK_TURNS / place.pes),
        ]


def compare_collectives(contest: Contest, title: str) -> None:
    print_table(sweep(contest, title, PLACES[title]))


def compare_overlap(contest: Contest) -> None:
    print_table(overlap(contest))
