/* One program with many behaviours: `scenario NAME [ARGUMENT]...`. Each checks its own results. */
#pragma once

#include <shmem.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

struct scenario {
  const char* name;
  void (*run)(const char* argument); /* "" if there is none */
};

/* Each ends with a null name. */
extern const struct scenario bad_input_scenarios[];
extern const struct scenario ending_scenarios[];
extern const struct scenario memory_scenarios[];
extern const struct scenario ordering_scenarios[];
extern const struct scenario process_scenarios[];
extern const struct scenario profile_scenarios[];
extern const struct scenario route_scenarios[];
extern const struct scenario staging_scenarios[];
/* These are in tests/api and tests/failure/programs. */
extern const struct scenario misuse_scenarios[];
extern const struct scenario death_scenarios[];
extern const struct scenario hang_scenarios[];
extern const struct scenario mistake_scenarios[];
extern const struct scenario soak_scenarios[];
extern const struct scenario survival_scenarios[];
extern const struct scenario traffic_scenarios[];

/* For a scenario that takes more than one: the arguments after its name, from 0, or "". */
const char* scenario_argument(int index);

/* Returns the program's status. */
static inline int run_scenario(const struct scenario* const* tables, size_t count, const char* name,
                               const char* argument) {
  for (size_t i = 0; i < count; ++i) {
    for (const struct scenario* each = tables[i]; each->name != NULL; ++each) {
      if (strcmp(each->name, name) != 0) continue;
      each->run(argument);
      return 0;
    }
  }
  fprintf(stderr, "there is no scenario %s\n", name);
  return 2;
}

/* Collective. Every PE puts to and gets from every PE, in the heap and in a global. */
void exchange(void);

static inline int next_pe(void) { return (shmem_my_pe() + 1) % shmem_n_pes(); }
static inline int previous_pe(void) { return (shmem_my_pe() + shmem_n_pes() - 1) % shmem_n_pes(); }
static inline long number(const char* text) { return strtol(text, NULL, 10); }
