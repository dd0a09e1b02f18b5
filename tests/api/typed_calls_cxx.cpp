// With the overloads of C++.
#define TABLE calls_from_cxx
#include "api/typed_calls.inc"
