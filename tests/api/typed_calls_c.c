/* With the generic macros of C11. */
#define TABLE calls_from_c
#include "api/typed_calls.inc"
