/* What the scenarios of failures share. They are part of tests/job/scenario. */
#pragma once

#include <shmemx.h>
#include <signal.h>
#include <stdbool.h>

#include "job/programs/scenario.h"

/* The arguments after the scenario's name, from 0. A missing one is empty. */
static inline const char* word(int index) { return scenario_argument(index); }
static inline bool given(int index, const char* text) { return strcmp(word(index), text) == 0; }

/* Prints "PE 1 is process 4711", by which a test knows that it may signal the PE, and where. */
void announce_as(int pe);
static inline void announce(void) { announce_as(shmem_my_pe()); }

/* Waits outside the library until the test sends SIGUSR1. The PE must have announced itself. */
void hold(void);
bool released(void);

/* The bytes of a large transfer: more than a socket holds, but few for the guest's slow device. */
size_t bulk_size(void);

/* It needs TRANSOM_STATS=1. */
uint64_t counter(const char* name);
static inline uint64_t live_keys(void) {
  const uint64_t granted = counter("leases_granted");
  const uint64_t revoked = counter("leases_revoked");
  return granted > revoked ? granted - revoked : 0;
}

bool has_failed(int pe);

/* SplitMix64. */
static inline uint64_t mix(uint64_t value) {
  value += 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}
