#!/usr/bin/env python3
"""Writes the typed API's headers, its forwarders and the Fortran module from table.py."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

sys.dont_write_bytecode = True

import cxx  # noqa: E402
import fortran_module  # noqa: E402
import fortran_procedures  # noqa: E402
from expansion import (  # noqa: E402
    INLINED,
    NOTICE,
    Function,
    all_families,
    expand,
    forms,
    generic_name,
    instantiate,
    qualify,
    statement,
)
from table import BY_HANDLE, CHAPTERS, EXTENSIONS, NONBLOCKING, Family, Type  # noqa: E402

ROOT = Path(__file__).resolve().parents[2]
ByHandle = tuple[str, str, str]


def distinct_types(family: Family) -> list[Type]:
    names = {element.name for element in family.types}
    return [element for element in family.types if element.same_as not in names]


def header(purpose: str, guard: str, lines: Iterable[str]) -> list[str]:
    opening = [f"/* {purpose}", f" * {NOTICE} */", "/* clang-format off */"]
    return [*opening, f"#ifndef {guard}", f"#define {guard}", "", *lines, "", "#endif"]


def declarations(prefix: str, chapters: dict[str, list[Family]]) -> Iterator[str]:
    yield from ("#ifdef __cplusplus", 'extern "C" {', "#endif")
    for chapter, families in chapters.items():
        yield from ("", f"/* {chapter} */")
        yield from (f"TRANSOM_API {f.declarator(prefix + f.name)};" for f in expand(families))
    yield from ("", "#ifdef __cplusplus", "}", "#endif")


def choices(family: Family, ctx: bool) -> list[str]:
    reads_only = "(const TYPE" in family.signature
    return [
        f"{const}{element.c} *: {instantiate(family, element, ctx).name}"
        for element in distinct_types(family)
        for const in (("", "const ") if reads_only else ("",))
    ]


def generics(families: list[Family], by_handle: Iterable[ByHandle] = ()) -> Iterator[str]:
    for family in filter(lambda each: each.generic, families):
        position = "SECOND" if "shmem_team_t" in family.signature else "FIRST"
        cases = choices(family, ctx=False)
        if family.ctx:
            # This selection is compiled even without a context, so it needs a default.
            inner = ", \\\n    ".join(["default: 0", *choices(family, ctx=True)])
            cases.append(f"shmem_ctx_t: _Generic((TRANSOM_SECOND(__VA_ARGS__)), {inner})")
        yield f"#define {generic_name(family)}(...) _Generic((TRANSOM_{position}(__VA_ARGS__)), \\"
        yield "  " + ", \\\n  ".join(cases) + ")(__VA_ARGS__)\n"
    for name, handle, other in by_handle:
        yield f"#define {name}(...) _Generic((TRANSOM_FIRST(__VA_ARGS__)), \\"
        yield f"  {handle}: {other}, default: {name})(__VA_ARGS__)"


def overloads(families: list[Family], by_handle: Iterable[ByHandle] = ()) -> Iterator[str]:
    by_name = {function.name: function for function in expand(families)}
    pairs = [
        (generic_name(family), instantiate(family, element, ctx))
        for family in families
        if family.generic
        for ctx in forms(family)
        for element in distinct_types(family)
    ]
    pairs += [(name, by_name[other]) for name, _, other in by_handle]
    yield 'extern "C++" {'
    for name, function in pairs:
        if name in by_name and by_name[name].parameters == function.parameters:
            continue  # the C function of that name is this overload
        call = f"{function.name}({', '.join(function.arguments())})"
        yield f"TRANSOM_INLINE {function.declarator(name)} {statement(function, call)}"
    yield from (*cxx.templates(families), "}")


def forwarders(chapter: str, functions: list[Function]) -> Iterator[str]:
    yield from (f"// {NOTICE}", "// clang-format off", f'#include "api/{chapter}.h"', "")
    yield from ('#include "api/profiled.h"', "", "using namespace transom;", "")
    for function in functions:
        definition = function.declarator("p" + function.name)
        for unused in (name for name in function.arguments() if name not in function.body):
            definition = definition.replace(unused, f" /*{unused}*/")
        first = "" if INLINED.match(function.body) else "api::note_caller(); "
        yield f"{definition} {statement(function, 'api::' + qualify(function.body), first)}"
        yield f"TRANSOM_ALIAS({function.name});"


def nonblocking() -> Iterator[str]:
    yield from declarations("", {"collectives": NONBLOCKING})
    yield from ("", "#if defined(__cplusplus)", *overloads(NONBLOCKING))
    yield "#elif defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L"
    yield from generics(NONBLOCKING)
    yield from ("#endif", "", "#define shmemx_sync_nb shmemx_team_sync_nb")


def files() -> dict[str, list[str]]:
    profiled = declarations("p", {**CHAPTERS, "extensions": EXTENSIONS + NONBLOCKING})
    result = {
        "include/transom/functions.h": header(
            "Part of shmem.h: the functions.", "TRANSOM_FUNCTIONS_H", declarations("", CHAPTERS)
        ),
        "include/transom/generics.h": header(
            "Part of shmem.h: the type-generic macros of C11.",
            "TRANSOM_GENERICS_H",
            generics(all_families(), BY_HANDLE),
        ),
        "include/transom/overloads.h": header(
            "Part of shmem.h: the overloads of C++.",
            "TRANSOM_OVERLOADS_H",
            overloads(all_families(), BY_HANDLE),
        ),
        "include/transom/nonblocking.h": header(
            "Part of shmemx.h: the nonblocking collectives, with their generic names.",
            "TRANSOM_NONBLOCKING_H",
            nonblocking(),
        ),
        "include/transom/spans.hpp": header(
            "Part of shmemx.hpp: transfers and collectives on spans, vectors and arrays.",
            "TRANSOM_SPANS_HPP",
            cxx.spans(all_families()),
        ),
        "include/pshmem.h": header(
            "The profiling interface: a second name for every function.",
            "TRANSOM_PSHMEM_H",
            ['#include "shmemx.h"', "", *profiled],
        ),
    }
    for chapter, families in CHAPTERS.items():
        if functions := [function for function in expand(families) if function.body]:
            result[f"src/api/generated/{chapter}.cpp"] = list(forwarders(chapter, functions))
    result["src/api/generated/nonblocking.cpp"] = list(
        forwarders("collectives", list(expand(NONBLOCKING)))
    )
    result["src/fortran/shmem.f90"] = list(fortran_module.module(ROOT / "include"))
    result["src/fortran/entry_points.inc"] = list(fortran_procedures.entry_points())
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--check", action="store_true", help="write nothing; fail if one is stale")
    action.add_argument("--names", action="store_true", help="print every function's name")
    options = parser.parse_args()
    if options.names:
        families = all_families() + EXTENSIONS + NONBLOCKING
        print("\n".join(function.name for function in expand(families)))
        names = (each.name for each in fortran_procedures.procedures())
        print("\n".join(name for name in names if name.startswith("shmemx_f_")))
        return 0
    status = 0
    for name, lines in files().items():
        path, text = ROOT / name, "\n".join(lines) + "\n"
        if path.exists() and path.read_text() == text:
            continue
        if options.check:
            print(f"{name} is stale; run contrib/api/generate.py", file=sys.stderr)
            status = 1
        else:
            path.write_text(text)
    return status


if __name__ == "__main__":
    sys.exit(main())
