#!/usr/bin/env python3
"""check.py REGEX PROGRAM...: the second half of ./run, which starts it in the build tree."""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

TIME_LIMIT = 600  # seconds for one search
FOUND_A_FAILURE = 3  # a status of main.cpp


@dataclass
class Site:
    """A call of one of the checker's hooks."""

    operation: str
    function: str
    line: str


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def operation_of(hook: str) -> str:
    if not hook.startswith("__tsan_atomic"):
        return "plain"
    return next((name for name in ("load", "store", "fence") if hook.endswith(name)), "update")


def find_sites(program: str) -> dict[int, Site]:
    """Returns them by return address, each under the innermost function that chose its order."""
    calls = re.findall(
        r"<(__tsan_(?!func)\w+|__wrap_\w+)(?:@plt)?>\n\s*([0-9a-f]+):",
        output_of("objdump", "-d", "--no-show-raw-insn", program),
    )
    lookups = [hex(int(after, 16) - 1) for _, after in calls]
    answers = output_of("addr2line", "-aifC", "-e", program, *lookups)
    sites = {}
    for (hook, after), answer in zip(calls, re.split(r"(?m)^0x\w+\n", answers)[1:], strict=True):
        lines = answer.splitlines()
        frames = list(zip(lines[::2], lines[1::2], strict=True))
        ours = [frame for frame in frames if not re.search(r"/include/c\+\+/|/cpu\.h", frame[1])]
        function, line = (ours or frames)[0]
        sites[int(after, 16)] = Site(operation_of(hook), function, line)
    return sites


def search(program: str, sites: dict[int, Site], *arguments: str) -> tuple[int | None, str]:
    """Returns the program's status, and its report with source lines in place of addresses."""
    try:
        ended = subprocess.run(
            [program, *arguments], capture_output=True, text=True, timeout=TIME_LIMIT, check=False
        )
    except subprocess.TimeoutExpired:
        return None, "ran out of time"

    def name(match: re.Match[str]) -> str:
        site = sites.get(int(match[0], 16))
        return site.line if site else match[0]

    report = re.sub(r"(?<= at )0x\w+", name, ended.stdout + ended.stderr)
    if ended.returncode not in (0, FOUND_A_FAILURE):
        report = f"ended with status {ended.returncode}\n{report}"
    return ended.returncode, report


def check(program: str, wanted: str) -> Iterator[tuple[bool, str, str]]:
    """Yields whether each search has ended as it should, its name, and its report."""
    sites = find_sites(program)
    for row in output_of(program).splitlines():
        scenario, *needs = row.split("\t")
        if not re.search(wanted, scenario):
            continue
        status, report = search(program, sites, scenario)
        if status == 0:
            report = " and ".join(report.splitlines()) + " executions"
        yield status == 0, scenario, report
        if status != 0:
            continue  # it would fail with weaker orderings too, which proves nothing
        for operation, function, weaker in (need.split(",") for need in needs):
            name = f"{scenario}, with {weaker} {operation}s in {function.strip(':(<')}"
            weakened = [
                hex(address)
                for address, site in sites.items()
                if site.operation == operation and function in site.function
            ]
            status, report = search(program, sites, scenario, weaker, *weakened)
            if status == 0:
                report = "passes all the same" if weakened else "there is no such operation"
            # The last line of the systematic search precedes the failure of a random one.
            yield status == FOUND_A_FAILURE, name, re.sub(r"^\d+ systematic\n", "", report)


def main() -> int:
    counts = Counter[str]()
    with Path("logs/memory-model.results").open("w") as results:
        for program in sys.argv[2:]:
            for is_right, name, report in check(f"./{program}", sys.argv[1]):
                verdict = "passed" if is_right else "failed"
                counts[verdict] += 1
                print(f"{verdict}\tmemory-model/{name}", file=results)
                shown = report.partition("\n")[0] if is_right else report
                print(f"{'ok' if is_right else 'FAILED':8}{name}: {shown}", flush=True)
    print(f"{counts['passed']} passed, {counts['failed']} failed, 0 skipped")
    return 0 if counts["passed"] > 0 and counts["failed"] == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
