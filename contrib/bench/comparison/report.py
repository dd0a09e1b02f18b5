"""Prints tables in Markdown."""

from collections.abc import Iterable


def duration(microseconds: float) -> str:
    for unit, size in (("s", 1e6), ("ms", 1e3), ("µs", 1)):
        if microseconds >= size:
            return f"{microseconds / size:.3g} {unit}"
    return f"{microseconds * 1000:.3g} ns"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def print_table(rows: Iterable[list[str]]) -> None:
    """Each row appears as soon as it is there."""
    for number, row in enumerate(rows):
        print("|", " | ".join(row), "|", flush=True)
        if number == 0:
            print("|" + "---|" * len(row))
    print(flush=True)


def size_name(size: int) -> str:
    for unit, shift in (("MiB", 20), ("KiB", 10)):
        if size >= 1 << shift:
            return f"{size >> shift} {unit}"
    return f"{size} B"
