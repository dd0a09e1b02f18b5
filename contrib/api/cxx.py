"""Writes the C++ templates for any element type, and the functions of shmemx.hpp on spans."""

import re
from collections.abc import Iterator

from expansion import Function, forms, generic_name, instantiate, statement
from table import COMPLEX, MEM, RMA, Family, Type

ARRAYS = "TYPE *dest, const TYPE *source"
BYTES = "transom_detail::bytes<Dest, Source>"
# The placeholder stays, so that ARRAYS can be found in a function's parameters.
ANY_TYPE = Type("", "TYPE", "")

# With spans, the function of lengths.hpp that gives the count. The default is same_length.
LENGTHS = {"fcollect": "collected_length", "alltoall": "block_length"}


def _template(family: Family, function: Function, call: str, more: str = "") -> str:
    declarator = function.declarator(generic_name(family))
    declarator = declarator.replace(ARRAYS, "Dest *dest, const Source *source")
    head = f"template <class Dest, class Source{more}>"
    return f"{head} TRANSOM_INLINE {declarator} {statement(function, call)}"


def _call(name: str, function: Function, changed: dict[str, str]) -> str:
    return f"{name}({', '.join(changed.get(each, each) for each in function.arguments())})"


def _on_complex(family: Family, function: Function) -> str:
    casts = {name: f"transom_detail::as<Number>({name})" for name in ("dest", "source")}
    number = ", class Number = typename transom_detail::Complex<Dest, Source>::type"
    return _template(family, function, _call(generic_name(family), function, casts), number)


def _in_blocks(family: Family, function: Function, ctx: bool) -> str:
    """An element of a strided transfer becomes a block of bytes."""
    changed = {name: f"transom_detail::scaled({name}, sizeof(Dest))" for name in ("dst", "sst")}
    changed |= {"bsize": f"{BYTES}(bsize)", "nelems": f"{BYTES}(1), nelems"}
    name = f"shmem_{'ctx_' if ctx else ''}ib{generic_name(family)[-3:]}8"
    return _template(family, function, _call(name, function, changed))


def _in_bytes(family: Family, function: Function, untyped: Function) -> str:
    return _template(
        family, function, _call(untyped.name, function, {"nelems": f"{BYTES}(nelems)"})
    )


def _without_source(family: Family, function: Function) -> str:
    """Only the root of a broadcast needs a source, but all must reach the same C function."""
    name = generic_name(family)
    declarator = function.declarator(name).replace(ARRAYS, "Dest *dest, decltype(nullptr)")
    call = _call(name, function, {"source": "static_cast<const Dest *>(nullptr)"})
    return f"template <class Dest> TRANSOM_INLINE {declarator} {statement(function, call)}"


def _with_arrays(families: list[Family]) -> Iterator[tuple[Family, Function, bool]]:
    for family in families:
        if family.generic and ARRAYS in family.signature:
            yield from ((family, instantiate(family, ANY_TYPE, ctx), ctx) for ctx in forms(family))


def templates(families: list[Family]) -> Iterator[str]:
    """alltoalls is not among them: C has no form of it for blocks of bytes."""
    untyped = {family.body: family for family in families if MEM[0] in family.types}
    for family, function, ctx in _with_arrays(families):
        if COMPLEX[0] in family.types:
            yield _on_complex(family, function)
        elif "_blocks(" in family.body:
            yield _in_blocks(family, function, ctx)
        elif family.types == RMA and family.body in untyped and "dst" not in function.arguments():
            yield _in_bytes(family, function, instantiate(untyped[family.body], MEM[0], ctx))
        if "PE_root" in function.arguments():
            yield _without_source(family, function)


def spans(families: list[Family]) -> Iterator[str]:
    """Strides have no form on spans. Nor has collect, whose length no PE knows beforehand."""
    yield from ('#include "lengths.hpp"', "", "namespace shmemx {")
    for family, function, _ in _with_arrays(families):
        name = generic_name(family).removeprefix("shmem_")
        if name == "collect" or "dst" in function.arguments():
            continue
        # The source of a nonblocking call must outlive it.
        source = "borrowed" if name.endswith("_nbi") else "contiguous"
        parameters = function.parameters.replace(
            ARRAYS, f"borrowed auto&& dest, {source} auto&& source"
        )
        parameters = re.sub(r", size_t (nelems|nreduce)", "", parameters)
        team = "team, " if name in LENGTHS else ""
        length = LENGTHS.get(name, "same_length")
        count = f'detail::{length}("shmemx::{name}", {team}dest, source, where)'
        changed = {each: f"detail::data({each})" for each in ("dest", "source")}
        call = _call(generic_name(family), function, changed | {"nelems": count, "nreduce": count})
        declarator = f"{function.result}{name}({parameters}, detail::site where = {{}})"
        yield f"TRANSOM_INLINE {declarator} {statement(function, call)}"
    yield "}"
