// Prints why its variables cannot be shared. It needs nothing that exists only as a shared library.
#include <cstdio>

#include "memory/static_data.h"

int main() { std::puts(transom::static_data().why_private.c_str()); }
