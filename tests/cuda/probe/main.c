/* Runs the checks, and prints a line for each. This process never starts the driver, which would
 * be unusable in its children.
 *
 *   probe [CHECK...]
 *
 * A check takes at most 15 s, and a kernel that waits gives up after 2 s.
 *
 *    1  the GPU's attributes and page size; the ordering and the flush of a NIC's writes
 *    2  the kind of each sort of pointer, and the cost of asking; with no context; before cuInit
 *    3  two reservations of the GPU's size; copies and a kernel across pieces from another
 *       process; cuIpc handles
 *    4  pinning aliases of shared host memory from two processes, its time, and a memlock limit
 *    5  which calls return within 0.2 s while a small kernel waits, or one that fills the GPU
 *    6  copies beside 32 busy streams, another process's kernel, pinning, cuMemFree and a launch
 *    7  the calls of 5 during a graph capture, from either thread, in the relaxed mode and not
 *    8  the teardown after a reset, and in exit handlers; a reset while a thread pins
 *    9  stale data after the program's copy or memset, with and without each SYNC_MEMOPS flag
 *   10  2D copies with odd pitches; a dma-buf of a piece of the heap
 *   11  imported memory after its owner is killed; calls after a kernel's fault, which is logged
 *   12  streams, graphs and kernels that wait on a host word, which Transom does not use
 *
 * Its line has what Transom assumes, what was seen, and one of these:
 *
 *   agrees    every part ran, and saw what is assumed
 *   DIFFERS   the driver does otherwise, which the line marks with UNEXPECTED
 *   FAILED    the call that the line names failed, crashed or hung before a part could tell
 *   untested  the driver lacks a call; on the double, in all checks but 1, 4, 8 and 10
 */
#define _GNU_SOURCE
#include <getopt.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "probe.h"

static const char usage[] =
    "usage: probe [--seconds LIMIT] [CHECK...]   checks 1 to 12, each for at most 15 s\n"
    "       probe --ptx                          prints the kernels\n";

static const struct check* const checks[] = {
    &attributes_check,     &pointers_check,    &sharing_check,  &pinning_check,
    &waiting_kernel_check, &busy_driver_check, &capture_check,  &teardown_check,
    &early_return_check,   &odd_copies_check,  &failures_check, &stream_words_check};
enum { check_count = sizeof checks / sizeof(void*) };

/* A check gets the last of these that applies to any of its parts. */
enum verdict { agrees, untested, failed, differs };
static const char* const verdict_names[] = {"agrees", "untested", "FAILED", "DIFFERS"};

/* A part and its peer write this, and it outlives them. */
static struct record {
  _Atomic bool applies[differs + 1];
  const char* _Atomic last_call;
  _Atomic size_t length;
  char text[4 * KiB];
} * record;

double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void add(enum verdict verdict, const char* format, va_list arguments) {
  char words[512];
  char item[sizeof words + 32];
  vsnprintf(words, sizeof words, format, arguments);
  const size_t size =
      (size_t)sprintf(item, "; %s%s", verdict == differs ? "UNEXPECTED: " : "", words);
  const size_t at = atomic_fetch_add(&record->length, size);
  if (at + size < sizeof record->text) memcpy(record->text + at, item, size);
  record->applies[verdict] = true;
}

#define ADD(verdict, format)           \
  do {                                 \
    va_list arguments;                 \
    va_start(arguments, format);       \
    add((verdict), format, arguments); \
    va_end(arguments);                 \
  } while (0)

FORMAT(2) static void say(enum verdict verdict, const char* format, ...) { ADD(verdict, format); }
void note(const char* format, ...) { ADD(agrees, format); }
void expect(bool as_assumed, const char* format, ...) {
  ADD(as_assumed ? agrees : differs, format);
}

void confirm(bool is_true, const char* statement) {
  expect(is_true, "%s%s", is_true ? "" : "it is false that ", statement);
}

void fail(const char* format, ...) {
  ADD(failed, format);
  _exit(0);
}

void lack(const char* what) {
  say(untested, "the driver lacks %s", what);
  _exit(0);
}

void entering(const char* call) {
  if (!is_peer) record->last_call = call;
}

pid_t fork_child(void) {
  const pid_t child = fork();
  if (child == 0) prctl(PR_SET_PDEATHSIG, SIGKILL);
  return child;
}

/* A process that is stuck in the kernel's driver may never end, so a killed one is not awaited. */
static void await(pid_t child, double seconds) {
  int status = 0;
  bool has_ended = false;
  for (const double end = now() + seconds; !has_ended && now() < end; usleep(2000)) {
    has_ended = waitpid(child, &status, WNOHANG) == child;
  }
  const char* call = record->last_call != NULL ? record->last_call : "none";
  if (!has_ended) {
    kill(child, SIGKILL);
    say(failed, "no end within %.1f s (last call: %s)", seconds, call);
  } else if (WIFSIGNALED(status)) {
    say(failed, "%s (last call: %s)", strsignal(WTERMSIG(status)), call);
  } else if (status != 0) {
    say(failed, "exit status %d (last call: %s)", WEXITSTATUS(status), call);
  }
}

static enum verdict run_part(const struct part* part, double seconds, FILE* line) {
  record = mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const pid_t child = record != MAP_FAILED ? fork_child() : -1;
  if (child < 0) {
    perror("probe: cannot start a process");
    exit(1);
  }
  if (child == 0) {
    part->run();
    _exit(0);
  }
  await(child, seconds);
  if (record->length == 0) say(failed, "it reported nothing");
  fprintf(line, " [%s:%s]", part->name, record->text + 1);
  enum verdict verdict = differs;
  while (verdict != agrees &&
         (!record->applies[verdict] || (verdict == failed && part->may_fail))) {
    --verdict;
  }
  munmap(record, sizeof *record);
  return verdict;
}

/* A part that hangs leaves a third of the remaining time to the next. */
static bool run_check(int number, double seconds) {
  const struct check* check = checks[number - 1];
  const double start = now();
  static char seen[sizeof(struct record) * 5];
  FILE* line = fmemopen(seen, sizeof seen, "w");
  enum verdict worst = agrees;
  for (const struct part* part = check->parts; part->name != NULL; ++part) {
    const double left = start + seconds - now();
    const enum verdict verdict = run_part(part, part[1].name != NULL ? left * 2 / 3 : left, line);
    if (verdict > worst) worst = verdict;
  }
  fclose(line);
  printf("probe %d %s (%.1f s). Assumed: %s. Seen:%s\n", number, verdict_names[worst],
         now() - start, check->assumption, seen);
  fflush(stdout);
  return worst < failed;
}

static _Noreturn void refuse(const char* word) {
  fprintf(stderr, "probe: cannot use '%s'\n%s", word, usage);
  exit(2);
}

static int number_up_to(int most, const char* word) {
  char* end = NULL;
  const long number = strtol(word, &end, 10);
  if (*end != '\0' || number < 1 || number > most) refuse(word);
  return (int)number;
}

int main(int argc, char** argv) {
  static const struct option options[] = {
      {"seconds", required_argument, NULL, 's'}, {"ptx", no_argument, NULL, 'p'}, {0}};
  int seconds = 15;
  opterr = 0;
  for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
    if (option == 'p') return fputs(kernels_ptx, stdout) == EOF;
    if (option != 's') refuse(argv[optind - 1]);
    seconds = number_up_to(3600, optarg);
  }
  bool chosen[check_count + 1] = {false};
  for (int i = optind; i < argc; ++i) chosen[number_up_to(check_count, argv[i])] = true;
  bool passed = true;
  for (int number = 1; number <= check_count; ++number) {
    if (optind == argc || chosen[number]) passed &= run_check(number, seconds);
  }
  return passed ? 0 : 1;
}
