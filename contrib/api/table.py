"""Every function of OpenSHMEM 1.6, and Transom's extensions. generate.py expands it."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Type:
    """What stands for NAME and TYPE in a family."""

    name: str
    c: str
    width: str
    same_as: str = ""  # the type that a typedef names, which generic selection cannot tell from it


@dataclass(frozen=True)
class Family:
    """Functions that differ only in their type, and in whether they take a context.

    In `body`, CALL is the function's name, CTX its context and WIDTH the size of an element. A
    family without a body is written by hand in src/api.
    """

    signature: str
    types: tuple[Type, ...] = (Type("", "", ""),)
    body: str = ""
    ctx: bool = False  # has a shmem_ctx_ twin
    generic: bool = False  # has a C11 generic and C++ overloads, named without NAME_
    extra: tuple[Type, ...] = ()  # those of `types` that 1.6 lacks; they are named shmemx_


def _named(text: str) -> tuple[Type, ...]:
    return tuple(_TYPES[name] for name in text.split())


def _sized(*bits: int) -> tuple[Type, ...]:
    return tuple(Type(str(size), "void", str(size // 8)) for size in bits)


_TYPES = {
    name: Type(name, c, f"sizeof({c})", same_as)
    for name, c, same_as in (
        ("float", "float", ""),
        ("double", "double", ""),
        ("longdouble", "long double", ""),
        ("char", "char", ""),
        ("schar", "signed char", ""),
        ("short", "short", ""),
        ("int", "int", ""),
        ("long", "long", ""),
        ("longlong", "long long", ""),
        ("uchar", "unsigned char", ""),
        ("ushort", "unsigned short", ""),
        ("uint", "unsigned int", ""),
        ("ulong", "unsigned long", ""),
        ("ulonglong", "unsigned long long", ""),
        ("int8", "int8_t", "schar"),
        ("int16", "int16_t", "short"),
        ("int32", "int32_t", "int"),
        ("int64", "int64_t", "long"),
        ("uint8", "uint8_t", "uchar"),
        ("uint16", "uint16_t", "ushort"),
        ("uint32", "uint32_t", "uint"),
        ("uint64", "uint64_t", "ulong"),
        ("size", "size_t", "ulong"),
        ("ptrdiff", "ptrdiff_t", "long"),
        ("complexd", "transom_complexd_t", ""),
        ("complexf", "transom_complexf_t", ""),
        ("complexld", "transom_complexld_t", ""),
    )
}

COMPLEX = _named("complexd complexf")
LONG_COMPLEX = _named("complexld")
RMA = tuple(each for each in _TYPES.values() if each not in COMPLEX + LONG_COMPLEX)
NUMBERS = RMA + COMPLEX + LONG_COMPLEX
SIZED = _sized(8, 16, 32, 64, 128)
MEM = (Type("mem", "void", "1"),)
AMO = _named("int long longlong uint ulong ulonglong int32 int64 uint32 uint64 size ptrdiff")
EXTENDED_AMO = _named("float double") + AMO
BITWISE_AMO = _named("uint ulong ulonglong int32 int64 uint32 uint64")
OLD_AMO = _named("int long longlong")
OLD_EXTENDED_AMO = _named("float double") + OLD_AMO
SHORTS = _named("short ushort")
WAIT = SHORTS + AMO
OLD_INTEGER = _named("short") + OLD_AMO
OLD_REAL = OLD_INTEGER + _named("float double longdouble")
BITWISE_REDUCE = _named(
    "uchar ushort uint ulong ulonglong int8 int16 int32 int64 uint8 uint16 uint32 uint64 size"
)


def _plain(*signatures: str, ctx: bool = False) -> list[Family]:
    return [Family(signature, ctx=ctx) for signature in signatures]


def _transfer(
    name: str, parameters: str, body: str, untyped: tuple[Type, ...] = SIZED + MEM
) -> list[Family]:
    """The typed, sized and mem forms. The size goes after the name's first word."""
    verb, separator, rest = name.partition("_")
    arguments = f"(TYPE *dest, const TYPE *source, {parameters}, int pe)"
    return [
        Family(f"void shmem_NAME_{name}{arguments}", RMA, body, ctx=True, generic=True),
        Family(f"void shmem_{verb}NAME{separator}{rest}{arguments}", untyped, body, ctx=True),
    ]


_MODES = (("", "Mode::blocking"), ("_nbi", "Mode::nonblocking"))


def _rma() -> list[Family]:
    families = [
        Family(signature, RMA, body, ctx=True, generic=True)
        for signature, body in (
            (
                "void shmem_NAME_p(TYPE *dest, TYPE value, int pe)",
                "put_value(CALL, CTX, dest, value, pe)",
            ),
            ("TYPE shmem_NAME_g(const TYPE *source, int pe)", "get_value(CALL, CTX, source, pe)"),
        )
    ]
    for verb in ("put", "get"):
        for suffix, mode in _MODES:
            body = f"{verb}<WIDTH, {mode}>(CALL, CTX, dest, source, nelems, pe)"
            families += _transfer(verb + suffix, "size_t nelems", body)
        for prefix, counts, shape in (
            ("i", "size_t nelems", "1, nelems"),
            ("ib", "size_t bsize, size_t nblocks", "bsize, nblocks"),
        ):
            body = f"{verb}_blocks(CALL, CTX, dest, source, {{dst, sst, {shape}, WIDTH}}, pe)"
            parameters = f"ptrdiff_t dst, ptrdiff_t sst, {counts}"
            families += _transfer(prefix + verb, parameters, body, SIZED)
    return families


def _signals() -> list[Family]:
    families: list[Family] = []
    for suffix, mode in _MODES:
        families += _transfer(
            "put_signal" + suffix,
            "size_t nelems, uint64_t *sig_addr, uint64_t signal, int sig_op",
            "put_signal(CALL, CTX, dest, source, nelems, WIDTH, {sig_addr, signal, sig_op}, "
            f"pe, {mode})",
        )
    return [
        *families,
        *_plain(
            "void shmem_signal_add(uint64_t *sig_addr, uint64_t signal, int pe)",
            "void shmem_signal_set(uint64_t *sig_addr, uint64_t signal, int pe)",
            ctx=True,
        ),
        *_plain(
            "uint64_t shmem_signal_fetch(const uint64_t *sig_addr)",
            "uint64_t shmem_signal_wait_until(uint64_t *sig_addr, int cmp, uint64_t cmp_value)",
        ),
    ]


_VALUE = ("TYPE *dest, TYPE value", "dest, pe, value")
_ONE = ("TYPE *dest", "dest, pe, 1")
_SOURCE = ("const TYPE *source", "source, pe")
_CONDITION = ("TYPE *dest, TYPE cond, TYPE value", "dest, pe, value, cond")

# The name, the deprecated name, whether it fetches, the operation, its types and its arguments.
_ATOMICS = (
    ("fetch", "fetch", True, "fetch", EXTENDED_AMO, _SOURCE),
    ("set", "set", False, "swap", EXTENDED_AMO, _VALUE),
    ("swap", "swap", True, "swap", EXTENDED_AMO, _VALUE),
    ("compare_swap", "cswap", True, "compare_swap", AMO, _CONDITION),
    ("fetch_inc", "finc", True, "add", AMO, _ONE),
    ("inc", "inc", False, "add", AMO, _ONE),
    ("fetch_add", "fadd", True, "add", AMO, _VALUE),
    ("add", "add", False, "add", AMO, _VALUE),
    ("fetch_and", "", True, "bit_and", BITWISE_AMO, _VALUE),
    ("and", "", False, "bit_and", BITWISE_AMO, _VALUE),
    ("fetch_or", "", True, "bit_or", BITWISE_AMO, _VALUE),
    ("or", "", False, "bit_or", BITWISE_AMO, _VALUE),
    ("fetch_xor", "", True, "bit_xor", BITWISE_AMO, _VALUE),
    ("xor", "", False, "bit_xor", BITWISE_AMO, _VALUE),
)


def _atomics() -> list[Family]:
    families: list[Family] = []
    for name, old_name, fetches, op, types, (parameters, arguments) in _ATOMICS:
        result, function = ("TYPE", "fetch_atomic") if fetches else ("void", "post_atomic")
        body = f"{function}<AtomicOp::{op}, TYPE>(CALL, CTX, {arguments})"
        signature = f"{result} shmem_NAME_atomic_{name}({parameters}, int pe)"
        families.append(Family(signature, types, body, ctx=True, generic=True))
        if old_name:
            old_types = OLD_EXTENDED_AMO if types is EXTENDED_AMO else OLD_AMO
            signature = f"{result} shmem_NAME_{old_name}({parameters}, int pe)"
            families.append(Family(signature, old_types, body, generic=True))
        if fetches:
            body = f"fetch_atomic_nbi<AtomicOp::{op}, TYPE>(CALL, CTX, fetch, {arguments})"
            signature = f"void shmem_NAME_atomic_{name}_nbi(TYPE *fetch, {parameters}, int pe)"
            families.append(Family(signature, types, body, ctx=True, generic=True))
    return families


def _waits() -> list[Family]:
    one = "(TYPE *ivar, int cmp, TYPE cmp_value)"
    changed = "wait_all(CALL, watch_one(ivar, SHMEM_CMP_NE, cmp_value))"
    satisfied = "_all(CALL, watch_one(ivar, cmp, cmp_value))"
    families = [
        Family(f"void shmem_NAME_wait_until{one}", WAIT, "wait" + satisfied, generic=True),
        Family(f"int shmem_NAME_test{one}", WAIT, "test" + satisfied, generic=True),
        Family("void shmem_NAME_wait(TYPE *ivar, TYPE cmp_value)", OLD_INTEGER, changed),
        Family(f"void shmem_wait_until{one}", _named("long"), "wait" + satisfied),
        Family("void shmem_wait(TYPE *ivar, TYPE cmp_value)", _named("long"), changed),
    ]
    for name, verb, result_of_all in (("wait_until", "wait", "void"), ("test", "test", "int")):
        for which, result in (("all", result_of_all), ("any", "size_t"), ("some", "size_t")):
            indices, passed = ("size_t *indices, ", ", indices") if which == "some" else ("", "")
            for suffix, values, watch in (
                ("", "TYPE cmp_value", "watch(ivars, nelems, status, cmp, cmp_value)"),
                (
                    "_vector",
                    "const TYPE *cmp_values",
                    "watch_each(ivars, nelems, status, cmp, cmp_values)",
                ),
            ):
                signature = (
                    f"{result} shmem_NAME_{name}_{which}{suffix}(TYPE *ivars, size_t nelems, "
                    f"{indices}const int *status, int cmp, {values})"
                )
                body = f"{verb}_{which}(CALL, {watch}{passed})"
                # Programs written for other libraries use the generic names on shorts.
                families.append(Family(signature, WAIT, body, generic=True, extra=SHORTS))
    return families


_ACTIVE_SET = "int PE_start, int logPE_stride, int PE_size"
_SET = "Form(ActiveSet{PE_start, logPE_stride, PE_size, pSync})"
_TEAM = "Form(team)"
_BUFFERS = "TYPE *dest, const TYPE *source"
_COUNT = ("size_t nelems", "nelems, WIDTH")


def _collectives() -> list[Family]:
    families = _plain(
        "void shmem_barrier_all(void)",
        f"void shmem_barrier({_ACTIVE_SET}, long *pSync)",
        "void shmem_sync_all(void)",
        f"void shmem_sync({_ACTIVE_SET}, long *pSync)",
        "int shmem_team_sync(shmem_team_t team)",
    )
    for name, (parameters, arguments) in (
        ("alltoall", _COUNT),
        ("alltoalls", ("ptrdiff_t dst, ptrdiff_t sst, size_t nelems", "dst, sst, nelems, WIDTH")),
        ("broadcast", ("size_t nelems, int PE_root", "nelems, WIDTH, PE_root")),
        ("collect", _COUNT),
        ("fcollect", _COUNT),
    ):
        on_team = f"(shmem_team_t team, {_BUFFERS}, {parameters})"
        body = f"{name}(CALL, {_TEAM}, dest, source, {arguments})"
        families += [
            Family(f"int shmem_NAME_{name}{on_team}", RMA, body, generic=True),
            Family(f"int shmem_{name}NAME{on_team}", MEM, body),
            Family(
                f"void shmem_{name}NAME({_BUFFERS}, {parameters}, {_ACTIVE_SET}, long *pSync)",
                _sized(32, 64),
                f"{name}(CALL, {_SET}, dest, source, {arguments})",
            ),
        ]
    for name, op, types, old_types in (
        ("and", "bit_and", BITWISE_REDUCE, OLD_INTEGER),
        ("or", "bit_or", BITWISE_REDUCE, OLD_INTEGER),
        ("xor", "bit_xor", BITWISE_REDUCE, OLD_INTEGER),
        ("max", "max", RMA, OLD_REAL),
        ("min", "min", RMA, OLD_REAL),
        ("sum", "sum", NUMBERS, OLD_REAL + COMPLEX),
        ("prod", "prod", NUMBERS, OLD_REAL + COMPLEX),
    ):
        arguments = f"dest, source, nreduce, {{ReduceOp::{op}, element_of<TYPE>()}}"
        signature = f"int shmem_NAME_{name}_reduce(shmem_team_t team, {_BUFFERS}, size_t nreduce)"
        body = f"reduce(CALL, {_TEAM}, {arguments})"
        families.append(Family(signature, types, body, generic=True, extra=LONG_COMPLEX))
        signature = (
            f"void shmem_NAME_{name}_to_all({_BUFFERS}, int nreduce, {_ACTIVE_SET}, TYPE *pWrk, "
            "long *pSync)"
        )
        families.append(Family(signature, old_types, f"reduce(CALL, {_SET}, {arguments})"))
    for name in ("inscan", "exscan"):
        signature = f"int shmem_NAME_sum_{name}(shmem_team_t team, {_BUFFERS}, size_t nelems)"
        body = f"{name}(CALL, {_TEAM}, dest, source, nelems, element_of<TYPE>())"
        families.append(Family(signature, NUMBERS, body, generic=True, extra=LONG_COMPLEX))
    return families


def _nonblocking(family: Family) -> Family:
    signature = family.signature.replace("shmem_", "shmemx_", 1).replace("(", "_nb(", 1)
    return replace(
        family,
        signature=signature.removesuffix(")") + ", shmemx_req_h *request)",
        body=family.body.replace(_TEAM, "Form(team, request)"),
    )


_TEAM_SYNC = Family("int shmem_team_sync(shmem_team_t team)", body=f"sync(CALL, {_TEAM})")

# The nonblocking form of each team collective, for shmemx.h.
NONBLOCKING = [_nonblocking(each) for each in (_TEAM_SYNC, *_collectives()) if _TEAM in each.body]

# A chapter with bodies becomes src/api/generated/<key>.cpp, which includes api/<key>.h.
CHAPTERS = {
    "setup": _plain(
        "void shmem_init(void)",
        "int shmem_init_thread(int requested, int *provided)",
        "void shmem_finalize(void)",
        "TRANSOM_NORETURN void shmem_global_exit(int status)",
        "void shmem_query_initialized(int *initialized)",
        "void shmem_query_thread(int *provided)",
        "int shmem_my_pe(void)",
        "int shmem_n_pes(void)",
        "int shmem_pe_accessible(int pe)",
        "int shmem_addr_accessible(const void *addr, int pe)",
        "void *shmem_ptr(const void *dest, int pe)",
        "void shmem_info_get_version(int *major, int *minor)",
        "void shmem_info_get_name(char *name)",
        "void shmem_pcontrol(int level, ...)",
        "void start_pes(int npes)",
        "int _my_pe(void)",
        "int _num_pes(void)",
    ),
    "memory": _plain(
        "void *shmem_malloc(size_t size)",
        "void *shmem_malloc_with_hints(size_t size, long hints)",
        "void *shmem_calloc(size_t count, size_t size)",
        "void *shmem_align(size_t alignment, size_t size)",
        "void *shmem_realloc(void *ptr, size_t size)",
        "void shmem_free(void *ptr)",
        "void *shmalloc(size_t size)",
        "void *shmemalign(size_t alignment, size_t size)",
        "void *shrealloc(void *ptr, size_t size)",
        "void shfree(void *ptr)",
    ),
    "teams": _plain(
        "int shmem_team_my_pe(shmem_team_t team)",
        "int shmem_team_n_pes(shmem_team_t team)",
        "int shmem_team_get_config(shmem_team_t team, long config_mask, "
        "shmem_team_config_t *config)",
        "int shmem_team_translate_pe(shmem_team_t src_team, int src_pe, shmem_team_t dest_team)",
        "int shmem_team_split_strided(shmem_team_t parent_team, int start, int stride, int size, "
        "const shmem_team_config_t *config, long config_mask, shmem_team_t *new_team)",
        "int shmem_team_split_2d(shmem_team_t parent_team, int xrange, "
        "const shmem_team_config_t *xaxis_config, long xaxis_mask, shmem_team_t *xaxis_team, "
        "const shmem_team_config_t *yaxis_config, long yaxis_mask, shmem_team_t *yaxis_team)",
        "void shmem_team_destroy(shmem_team_t team)",
        "void *shmem_team_ptr(shmem_team_t team, const void *dest, int pe)",
    ),
    "contexts": _plain(
        "int shmem_ctx_create(long options, shmem_ctx_t *ctx)",
        "int shmem_team_create_ctx(shmem_team_t team, long options, shmem_ctx_t *ctx)",
        "void shmem_ctx_destroy(shmem_ctx_t ctx)",
        "int shmem_ctx_get_team(shmem_ctx_t ctx, shmem_team_t *team)",
        "void shmem_ctx_session_start(shmem_ctx_t ctx, long options, "
        "const shmem_ctx_session_config_t *config, long config_mask)",
        "void shmem_ctx_session_stop(shmem_ctx_t ctx)",
    ),
    "rma": _rma(),
    "atomics": _atomics(),
    "signals": _signals(),
    "collectives": _collectives(),
    "waits": _waits(),
    "ordering": _plain(
        "void shmem_fence(void)",
        "void shmem_quiet(void)",
        "void shmem_pe_quiet(const int *target_pes, size_t npes)",
        ctx=True,
    ),
    "locks": _plain(
        "void shmem_set_lock(long *lock)",
        "int shmem_test_lock(long *lock)",
        "void shmem_clear_lock(long *lock)",
    ),
}

# shmemx.h declares and explains these.
EXTENSIONS = _plain(
    "int shmemx_buffer_register(void *buffer, size_t size, long flags)",
    "int shmemx_buffer_release(void *buffer)",
    "int shmemx_query_grant(const void *address)",
    "int shmemx_query_counter(const char *name, uint64_t *value)",
    "uint64_t shmemx_query_generation(void)",
    "void shmemx_ctx_set_deadline(shmem_ctx_t ctx, double seconds)",
    "int shmemx_ctx_take_error(shmem_ctx_t ctx, int *pe)",
    "size_t shmemx_query_failed_pes(int *pes, size_t room)",
    "void shmemx_pe_cut_off(int pe)",
    "int shmemx_req_test(shmemx_req_h *request)",
    "int shmemx_req_wait(shmemx_req_h *request)",
    "int shmemx_queue_create(shmem_team_t team, size_t item_size, shmemx_queue_handler_t handler, "
    "void *arg, shmemx_queue_t *queue)",
    "void shmemx_queue_push(shmemx_queue_t queue, const void *item, int pe)",
    "void shmemx_queue_drain(shmemx_queue_t queue)",
    "void shmemx_queue_destroy(shmemx_queue_t queue)",
)

# Generic names that pick by their first argument alone: for a handle, the second function.
BY_HANDLE = (
    ("shmem_sync", "shmem_team_t", "shmem_team_sync"),
    ("shmem_signal_add", "shmem_ctx_t", "shmem_ctx_signal_add"),
    ("shmem_signal_set", "shmem_ctx_t", "shmem_ctx_signal_set"),
)
