"""Writes the Fortran module. It has interfaces but no code, so programs link only libtransom."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from expansion import NOTICE
from fortran_procedures import HANDLES, RENAMED, Argument, Procedure, procedures

STRUCTURES = {
    **dict.fromkeys(HANDLES, "integer(c_intptr_t) :: handle"),
    "shmem_team_config_t": "integer(c_int) :: num_contexts",
    "shmem_ctx_session_config_t": "integer(c_size_t) :: total_ops",
}
INTEGERS = ("short", "int", "long", "size_t", "ptrdiff_t")
INTEGERS_OF_A_WIDTH = ("int8_t", "int16_t", "int32_t", "int64_t")
TYPES = {
    **{name: f"integer(c_{name})" for name in INTEGERS + INTEGERS_OF_A_WIDTH},
    **{name: f"type({name})" for name in STRUCTURES},
    "uint64_t": "integer(c_int64_t)",
    "float": "real(c_float)",
    "double": "real(c_double)",
    "long double": "real(c_long_double)",
    "transom_complexf_t": "complex(c_float_complex)",
    "transom_complexd_t": "complex(c_double_complex)",
    "void": "type(*)",
    "void *": "type(c_ptr)",
}
# C takes NULL for these.
OPTIONAL = ("status", "config", "xaxis_config", "yaxis_config", "pe")
ONLY_FOR_ACTIVE_SETS = re.compile("SYNC_|WRKDATA")

HANDLER = """\
  public :: shmemx_queue_handler_t
  abstract interface
    subroutine shmemx_queue_handler_t(items, count, from_pe, arg) bind(C)
      import
      type(c_ptr), value :: items, arg
      integer(c_size_t), value :: count
      integer(c_int), value :: from_pe
    end subroutine
  end interface"""


def _constants(header: Path) -> Iterator[str]:
    for name, value in re.findall(
        r"^#define (SHMEM\w+) (.*?)(?: +/\*.*)?$", header.read_text(), re.M
    ):
        if ONLY_FOR_ACTIVE_SETS.search(name):
            continue
        if handle := re.fullmatch(r"TRANSOM_HANDLE\((\w+), (\d)\)", value):
            kind, value = TYPES[handle[1]], f"{handle[1]}({handle[2]})"
        elif flag := re.fullmatch(r"\(1L << (\d+)\)", value):
            kind, value = TYPES["long"], str(1 << int(flag[1]))
        elif value.startswith('"'):
            kind = "character(*)"
        else:
            kind, value = TYPES["int"], str(int(value))
        yield f"  {kind}, parameter, public :: {name} = {value}"


def _declaration(procedure: Procedure, argument: Argument) -> str:
    name = argument.name
    if argument.type == "shmemx_queue_handler_t":
        return f"procedure(shmemx_queue_handler_t) :: {name}"
    if name in ("ptr", "arg"):
        return f"type(c_ptr), value :: {name}"
    if not argument.pointer:
        return f"{TYPES[argument.type]}, value :: {name}"
    # An expression or a vector subscript makes a temporary, which would be gone before a
    # nonblocking call had read it. The compiler refuses both for intent(inout).
    read_later = name == "source" and re.search(r"put\w*_nbi$|_nb$", procedure.generic)
    intent = "intent(in)" if argument.const and not read_later else "intent(inout)"
    if argument.type == "char":
        return f"character(*, c_char), {intent} :: {name}"
    attributes = [TYPES[argument.type], intent]
    if name in OPTIONAL:
        attributes.append("optional")
    # Otherwise the compiler may assume that nothing touches the variable once the call returns.
    if argument.type not in STRUCTURES:
        attributes.append("target")
    shape = "(..)" if argument.described else "(*)" if name.endswith("pes") else ""
    return f"{', '.join(attributes)} :: {name}{shape}"


def _interface(procedure: Procedure) -> Iterator[str]:
    kind = "subroutine" if procedure.result == "void" else "function"
    result = "" if procedure.result == "void" else TYPES[procedure.result] + " "
    name = RENAMED.get(procedure.name, procedure.name)
    label = "" if name == procedure.name else f', name="{procedure.name}"'
    names = ", ".join(argument.name for argument in procedure.arguments)
    head = f"{result}{kind} {name}({names}) bind(C{label})"
    if procedure.generic.startswith("operator"):
        head = f"elemental logical function {name.removesuffix('_')}({names})"
    yield "    " + " &\n        ".join(textwrap.wrap(head, 120))
    yield "      import"
    yield from (f"      {_declaration(procedure, each)}" for each in procedure.arguments)
    yield f"    end {kind}"


def module(include: Path) -> Iterator[str]:
    yield "! OpenSHMEM 1.6 and Transom's extensions, for Fortran 2018."
    yield from (f"! {NOTICE}", "module shmem", "  use, intrinsic :: iso_c_binding")
    yield from ("  implicit none", "  private")
    for name, component in STRUCTURES.items():
        yield from ("", f"  type, bind(C), public :: {name}", f"    {component}", "  end type")
    yield from ("", *_constants(include / "shmem.h"), *_constants(include / "shmemx.h"))
    yield from ("", HANDLER)
    by_generic = defaultdict(list)
    for procedure in procedures():
        by_generic[procedure.generic].append(procedure)
    for generic, specifics in by_generic.items():
        yield from ("", f"  public :: {generic}", f"  interface {generic}")
        yield from (line for procedure in specifics for line in _interface(procedure))
        yield "  end interface"
    for name, other in (
        ("shmem_sync", "shmem_team_sync"),
        ("shmemx_sync_nb", "shmemx_team_sync_nb"),
    ):
        yield from ("", f"  public :: {name}", f"  interface {name}")
        yield from (f"    procedure {other}", "  end interface")
    yield "end module"
