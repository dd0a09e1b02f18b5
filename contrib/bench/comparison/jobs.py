"""Runs jobs in turns, round after round, so that what disturbs one disturbs all.

The order flips each round. Within a job the small rows and their floors take nine turns too.
"""

import csv
import os
import re
import shlex
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

KIB = 1 << 10
MIB = 1 << 20
TIME_LIMIT = 900

Key = tuple[str, str, int]  # benchmark, memory, size
Times = dict[Key, float]  # microseconds per operation
Result = TypeVar("Result")


@dataclass(frozen=True)
class Job:
    command: list[str]
    settings: dict[str, str] = field(default_factory=dict)

    def run(self) -> subprocess.CompletedProcess[str]:
        as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        try:
            result = subprocess.run(
                self.command,
                env={**os.environ, **as_root, **self.settings},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=TIME_LIMIT,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            sys.exit(f"compare: {error}")
        if result.returncode != 0:
            sys.exit(f"{result.stderr}compare: {shlex.join(self.command)} failed")
        return result

    def times(self) -> Times:
        """Of a job that prints transom-bench's CSV; the median, where it repeats a row."""
        lines = (line for line in self.run().stdout.splitlines() if line.count(",") >= 3)
        samples: dict[Key, list[float]] = defaultdict(list)
        for row in csv.DictReader(lines):
            key = (row["benchmark"], row["memory"], int(row["size"]))
            samples[key].append(float(row["latency_us"]))
        return {key: statistics.median(each) for key, each in samples.items()}


def figures(text: str, name: str) -> list[int]:
    """The value of each name=value."""
    return [int(value) for value in re.findall(rf"\b{name}=(\d+)", text)]


def take_turns(contenders: Iterable[Callable[[], Result]], rounds: int) -> list[list[Result]]:
    """Each contender's results. The order flips after each round."""
    turns: list[tuple[Callable[[], Result], list[Result]]] = [(run, []) for run in contenders]
    for number in range(rounds):
        if sys.stderr.isatty():
            print(f"round {number + 1} of {rounds}", end="\r", file=sys.stderr)
        for run, results in turns[:: -1 if number % 2 else 1]:
            results.append(run())
    return [results for _, results in turns]


def medians(rounds: list[Times]) -> Times:
    return {key: statistics.median(times[key] for times in rounds) for key in rounds[0]}
