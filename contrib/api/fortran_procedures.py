"""The procedures that Fortran gets for table.py, and the entry points that some of them need.

A procedure whose arguments are all scalars is the C function itself. One that takes an array, or a
default integer where C has a wider one, is an entry point of the library named shmemx_f_*. An array
arrives as its descriptor, so the compiler never copies it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from expansion import (
    INLINED,
    NOTICE,
    Function,
    all_families,
    forms,
    generic_name,
    instantiate,
    qualify,
)
from table import BY_HANDLE, COMPLEX, EXTENSIONS, NONBLOCKING, RMA, Family, Type

ELEMENTS = ["int8", "int16", "int32", "int64", "float", "double", "longdouble"]
ELEMENTS += ["complexf", "complexd", "mem", ""]
DEPRECATED = re.compile(
    r"pSync|\b(start_pes|_my_pe|_num_pes|sh(malloc|memalign|realloc|free))\(|"
    r"shmem_wait(_until)?\(|NAME_(wait|fetch|set|swap|cswap|finc|inc|fadd|add)\("
)
# Fortran ignores case, and these are also the names of constants.
RENAMED = {"shmem_signal_add": "shmem_add_signal", "shmem_signal_set": "shmem_set_signal"}
HANDLES = ("shmem_ctx_t", "shmem_team_t", "shmemx_req_h", "shmemx_queue_t")
ARRAYS = ("dest", "source", "ivars", "indices", "status", "cmp_values")

# The functions without a body in the table that take a string, any variable, or variable arguments.
ADAPTED = {
    "shmem_addr_accessible": ("addr", "pshmem_addr_accessible(addr->base, pe)"),
    "shmem_ptr": ("dest", 'pshmem_ptr(contiguous(CALL, "dest", dest), pe)'),
    "shmem_team_ptr": ("dest", 'pshmem_team_ptr(team, contiguous(CALL, "dest", dest), pe)'),
    "shmem_info_get_name": ("name", "assign(name, SHMEM_VENDOR_STRING)"),
    "shmem_pcontrol": ("", "pshmem_pcontrol(level)"),
    "shmemx_buffer_register": (
        "buffer",
        'pshmemx_buffer_register(start(CALL, "buffer", buffer, size, 1), size, flags)',
    ),
    "shmemx_buffer_release": ("buffer", "pshmemx_buffer_release(buffer->base)"),
    "shmemx_query_grant": ("address", "pshmemx_query_grant(address->base)"),
    "shmemx_query_counter": ("name", "pshmemx_query_counter(trimmed(name).c_str(), value)"),
}


@dataclass(frozen=True)
class Argument:
    name: str
    type: str  # in C, without const or a star
    pointer: bool
    const: bool
    described: bool = False  # arrives as a descriptor

    def in_c(self) -> str:
        if self.described:
            return f"const Array* {self.name}"
        return f"{'const ' * self.const}{self.type}{'*' * self.pointer} {self.name}"


@dataclass(frozen=True)
class Procedure:
    generic: str  # the name that programs use
    name: str  # in the library
    result: str
    arguments: tuple[Argument, ...]
    body: str = ""  # of its entry point, unless it is the C function


def _arguments(function: Function, described: tuple[str, ...]) -> tuple[Argument, ...]:
    found = re.findall(r"(const )?([\w ]+?) (\*?)(\w+)(?:, |$)", function.parameters)
    return tuple(
        Argument(name, kind, bool(star), bool(const), name in described)
        for const, kind, star, name in found
    )


def _elements(family: Family) -> list[Type]:
    by_name = {element.name: element for element in family.types}
    if "short" in by_name:
        by_name.setdefault("int16", by_name["short"])
    # C has no complex form of the calls that only move data, but Fortran programs need one.
    if family.types == RMA and "element_of" not in family.body:
        by_name.update({element.name: element for element in COMPLEX})
    return [by_name[name] for name in ELEMENTS if name in by_name]


def _needed(function: Function, name: str) -> str:
    """How many elements of the array `name` the call touches."""
    count = next(each for each in ("nelems", "nreduce", "nblocks") if each in function.parameters)
    if "alltoall" in function.name or ("fcollect" in function.name and name == "dest"):
        count = f"for_each_pe(CALL, team, {count})"
    if "dst" not in function.arguments():
        return count
    block = "bsize" if "bsize" in function.arguments() else "1"
    return f"spanned({count}, {'dst' if name == 'dest' else 'sst'}, {block})"


def _with_arrays(family: Family, function: Function, element: Type) -> str:
    """The C function's body, on descriptors. If it only moves data, all types get the same one."""
    width = "1" if element.c == "void" else "dest->width"
    body = family.body.replace("CTX", "ctx" if "_ctx_" in function.name else "SHMEM_CTX_DEFAULT")
    if transfer := re.fullmatch(r"(put|get)<WIDTH, (.*)>\((.*), pe\)", body):
        return f"{transfer[1]}_array<{transfer[2]}>({transfer[3]}, {width}, pe)"
    body = "api::" + qualify(body).replace("WIDTH", width).replace("TYPE", element.c)
    # Braces take no int where they want a size_t.
    body = re.sub(r"(?<=sst, )(1|bsize), (\w+)", r"size_t(\1), size_t(\2)", body)
    for array in (each for each in _arguments(function, ARRAYS) if each.described):
        name = array.name
        unit = width if name in ("dest", "source") else f"sizeof({array.type})"
        start = f'start(CALL, "{name}", {name}, {_needed(function, name)}, {unit})'
        if name not in ("dest", "source"):
            start = f"static_cast<{array.type}*>({start})"
        body = re.sub(rf"\b{name}\b(?!->)", start, body)
    if "_any" in function.name:
        return f"{body} + 1"  # Fortran counts from 1, and SIZE_MAX, for none, becomes 0
    return f"count_from_1({body}, indices)" if "_some" in function.name else body


def _narrowed(procedure: Procedure, function: Function, together: bool) -> Iterator[Procedure]:
    """The forms that take default integers for C's wider ones: for all `together`, or for any."""
    wide = [
        each.name
        for each in procedure.arguments
        if each.type in ("size_t", "ptrdiff_t", "long") and not each.pointer
    ]
    for choice in product((False, True), repeat=len(wide)):
        if not any(choice) or (together and not all(choice)):
            continue
        narrow = {name for name, chosen in zip(wide, choice, strict=True) if chosen}
        suffix = "i" if together else "".join("i" if chosen else "l" for chosen in choice)
        body = procedure.body or f"p{function.name}({', '.join(function.arguments())})"
        yield replace(
            procedure,
            name=f"{_entry_name(function)}_{suffix}",
            arguments=tuple(
                replace(each, type="int") if each.name in narrow else each
                for each in procedure.arguments
            ),
            body=body,
        )


def _entry_name(function: Function) -> str:
    return "shmemx_f_" + function.name.partition("_")[2]


def _procedures(family: Family, element: Type, ctx: bool) -> Iterator[Procedure]:
    function = instantiate(family, element, ctx)
    generic = generic_name(family) if family.generic else function.name
    generic = next((name for name, _, other in BY_HANDLE if ctx and other == generic), generic)
    generic = RENAMED.get(generic, generic)
    described: tuple[str, ...] = ()
    body = ""
    if family.body and "size_t" in function.parameters:
        described, body = ARRAYS, _with_arrays(family, function, element)
    elif element in COMPLEX:
        body = "api::" + function.body.replace(f'"{function.name}"', "CALL")
    elif function.name in ADAPTED:
        name, body = ADAPTED[function.name]
        described = (name,)
    procedure = Procedure(
        generic,
        _entry_name(function) if body else function.name,
        function.result.removeprefix("TRANSOM_NORETURN").strip(),
        _arguments(function, described),
        body.replace("CALL", f'"{generic}"'),
    )
    yield procedure
    yield from _narrowed(procedure, function, together=bool(family.body))


# mpi-glue defines this entry point, since converting the handle takes mpi.h.
INIT_WITH_COMM = Procedure(
    "shmemx_init_with_comm",
    "shmemx_f_init_with_comm",
    "int",
    (Argument("comm", "int", pointer=False, const=False),),
)


def _comparisons() -> Iterator[Procedure]:
    """These have the names of Fortran externals: with bind(C) none could give a default logical."""
    for handle in HANDLES:
        pair = tuple(Argument(name, handle, pointer=True, const=True) for name in "ab")
        for word, in_fortran, in_c in (("equal", "==", "=="), ("unequal", "/=", "!=")):
            name = f"shmemx_f_{handle.split('_')[1]}_{word}_"
            yield Procedure(f"operator({in_fortran})", name, "int", pair, f"*a {in_c} *b")


def procedures() -> Iterator[Procedure]:
    yield from _comparisons()
    yield INIT_WITH_COMM
    for family in all_families() + EXTENSIONS + NONBLOCKING:
        if not DEPRECATED.search(family.signature):
            for ctx, element in product(forms(family), _elements(family)):
                yield from _procedures(family, element, ctx)


def entry_points() -> Iterator[str]:
    yield f"// {NOTICE}"
    first_with: dict[tuple[str, str], str] = {}
    for each in (procedure for procedure in procedures() if procedure.body):
        parameters = ", ".join(argument.in_c() for argument in each.arguments)
        first = first_with.setdefault((parameters, each.body), each.name)
        if first != each.name:
            yield f"TRANSOM_SAME_AS({first}, {each.name});"
            continue
        called = re.search(r"\bapi::(.*)", each.body)
        note = "api::note_caller(); " if called and not INLINED.match(called[1]) else ""
        statement = f"{note}{'' if each.result == 'void' else 'return '}{each.body};"
        yield f"{each.result} p{each.name}({parameters}) {{ {statement} }}"
        yield f"TRANSOM_ALIAS({each.name});"
