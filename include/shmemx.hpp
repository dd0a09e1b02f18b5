// Transom for C++20: symmetric vectors, owning handles, queues with lambdas, and calls on spans.
// All is inline over the C functions. The manual's page is cxx.md.
#pragma once

#if __cplusplus < 202002L
#error "shmemx.hpp needs C++20; compile with -std=c++20, or include shmemx.h"
#else
#include "shmemx.h"
#include "transom/handles.hpp"
#include "transom/queue.hpp"
#include "transom/spans.hpp"
#include "transom/vector.hpp"
#endif
