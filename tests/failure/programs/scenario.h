/* One program with many behaviours: `scenario NAME [ARGUMENT]...`. Each checks its own results. */
#pragma once

#include <shmemx.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "job/programs/check.h"

/* deaths.c */
void stay(void);
void die_starting(void);
void die_finalizing(void);
void outlast_a_stop(void);
/* hangs.c, mistakes.c, soak.c, traffic.c */
void be_late(void);
void make_mistake(void);
void soak(void);
void traffic(void);
/* survival.c */
void survive(void);
void overreach(void);
void starve(void);

/* The arguments after the name, from 0. A missing one is empty, or 0. */
const char* word(int index);
long number(int index);
bool given(int index, const char* text);

/* Prints "PE 1 is process 4711", by which a script knows that it may strike, and where. */
void announce(void);

/* Waits outside the library until the script sends SIGUSR1. */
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
