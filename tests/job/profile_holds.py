"""profile_holds.py DIRECTORY < CLAIMS: checks a profile by a Python expression on each line.

In them, `profile` and `trace` are the two JSON files, and at("TEXT") is the one site whose line of
source holds that text.
"""

import json
import sys
from pathlib import Path
from typing import Any


def load(name: str) -> Any:
    path = Path(sys.argv[1], name)
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else None


def source_of(site: dict[str, Any]) -> str:
    path = Path(__file__).parent / "programs" / Path(site["file"]).name
    return path.read_text().splitlines()[int(site["line"]) - 1] if path.is_file() else ""


def main() -> int:
    profile = load("profile.json")

    def sites_at(text: str) -> list[dict[str, Any]]:
        return [site for site in profile["sites"] if text in source_of(site)]

    def at(text: str) -> dict[str, Any]:
        (site,) = sites_at(text)
        return site

    def tally(text: str) -> tuple[str, int, int]:
        return at(text)["call"], at(text)["count"], at(text)["bytes"]

    names = {"profile": profile, "trace": load("trace.json")}
    names |= {"sites_at": sites_at, "at": at, "tally": tally}
    for claim in filter(str.strip, sys.stdin):
        try:
            if eval(claim.strip(), names):
                continue
        except (KeyError, ValueError) as error:
            print(repr(error))
        print(f"not true: {claim.strip()}\nof {json.dumps(profile)}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
