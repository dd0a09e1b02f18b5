"""Transom and its peers: how each builds a program, and starts it on a route."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from comparison.jobs import Job

BENCH = Path(__file__).resolve().parent.parent
TEST_HOSTS = BENCH.parent / "lab" / "test-hosts"


@dataclass(frozen=True)
class Place:
    route: str  # shm, tcp or verbs
    pes: int = 2
    hosts: int = 1  # more than one are made by test-hosts

    def job(self, launcher: Path, command: list[str], settings: dict[str, str]) -> Job:
        start = [str(launcher), "-n", str(self.pes)]
        if self.hosts == 1:
            # Open MPI stops binding PEs to cores if it is allowed to oversubscribe.
            crowded = {
                "OMPI_MCA_rmaps_base_oversubscribe": "1",
                "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
            }
            return Job([*start, *command], settings | (crowded if self.pes > 2 else {}))
        slots = ",".join(f"h{k + 1}:{self.pes // self.hosts}" for k in range(self.hosts))
        line = shlex.join([*start, "-host", slots, *command])
        return Job([str(TEST_HOSTS), str(self.hosts), line], settings)


class Library:
    def __init__(self, name: str, tools: Path, programs: Path) -> None:
        self.name, self.tools = name, tools
        self.programs = programs / name.replace(" ", "-")

    def settings(self, place: Place) -> dict[str, str]:
        return {"TRANSOM_TRANSPORTS": place.route} if place.hosts == 1 else {}

    def build(self, name: str, sources: list[Path], *flags: str, compiler: str = "") -> Path:
        """Keeps the program, since a guest takes minutes to compile it."""
        program = self.programs / name
        changed = max(source.stat().st_mtime for source in [*sources, *BENCH.glob("*.h")])
        if not program.exists() or program.stat().st_mtime < changed:
            self.programs.mkdir(parents=True, exist_ok=True)
            # -fno-plt is what Transom's oshcc adds, so that all are called in the same way.
            command = [
                compiler or str(self.tools / "oshcc"),
                "-O2",
                "-fno-plt",
                *flags,
                *map(str, sources),
            ]
            gcc = {
                "OSHMEM_CC": "gcc",
                "OMPI_CC": "gcc",
            }  # conda-forge's names a compiler of its own
            Job([*command, "-ldl", "-o", str(program)], gcc).run()
        return program

    def start(self, place: Place, *command: object, **settings: str) -> Job:
        words = list(map(str, command))
        return place.job(self.tools / "oshrun", words, self.settings(place) | settings)

    def bench_program(self) -> Path:
        return self.tools / "transom-bench"

    def bench(self, place: Place, *arguments: object, **settings: str) -> Job:
        return self.start(place, self.bench_program(), "--csv", *arguments, **settings)


class Peer(Library):
    """Open MPI's OSHMEM on UCX, with the fastest settings that we know for each route."""

    def __init__(self, tools: Path, programs: Path) -> None:
        version = re.search(r"\d+\.\d+", Job([str(tools / "oshrun"), "--version"]).run().stdout)
        self.version = version[0] if version else "unknown"
        super().__init__(f"Open MPI {self.version}", tools, programs)

    def settings(self, place: Place) -> dict[str, str]:
        settings = {}
        if self.version < "5":
            settings["OMPI_MCA_memory"] = "^patcher"  # or it crashes in finalize
        elif place.hosts == 1:
            settings |= {"OMPI_MCA_btl": "self,sm", "OMPI_MCA_mtl": "^ofi"}
            settings["UCX_TLS"] = "posix,sysv,self"
        if place.route == "tcp":
            device = "lo" if place.hosts == 1 else "eth0"
            settings |= {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": device}
        elif place.route == "verbs":
            settings["UCX_TLS"] = "rc_v,self"
            if Path("/sys/class/infiniband/rxe0").exists():
                settings |= {"UCX_NET_DEVICES": "rxe0:1", "UCX_IB_GID_INDEX": "1"}
                settings["UCX_UD_VERBS_ETH_DGID_CHECK"] = "n"
        return settings

    def bench(self, place: Place, *arguments: object, **settings: str) -> Job:
        # Its heap does not grow, and on verbs all of it is pinned.
        name = "SHMEM_SYMMETRIC_HEAP_SIZE" if self.version < "5" else "SHMEM_SYMMETRIC_SIZE"
        room = {} if place.route == "verbs" else {name: "600M"}
        return super().bench(place, *arguments, **room, **settings)

    def bench_program(self) -> Path:
        return self.build("bench", sorted(BENCH.glob("*.c")))


@dataclass(frozen=True)
class Contest:
    ours: Library
    peers: list[Library]
    rounds: int
    plots: Path

    @property
    def libraries(self) -> list[Library]:
        return [self.ours, *self.peers]
