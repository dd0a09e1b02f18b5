// transom-bench: the command line.
#include <ctype.h>
#include <getopt.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

enum { USAGE_ERROR = 2 };

static const Benchmark* const families[] = {rma_benchmarks,        atomic_benchmarks,
                                            collective_benchmarks, application_benchmarks,
                                            floor_benchmarks,      NULL};

static void print_usage(void) {
  puts(
      "usage: oshrun -n 2 transom-bench [OPTION...] [BENCHMARK...] [H|D H|D]\n\n"
      "  -s, --sizes LIST    bytes, as in 8,64K,1M; MIN:MAX doubles (default 1:1M)\n"
      "  -m, --memory KIND   heap, global or both (default heap)\n"
      "  -t, --time MS       of each of the five samples of a row (default 10)\n"
      "  -c, --csv           print CSV\n\n"
      "H and D put the first PE's buffer, and then the other side's, on the host or the device.\n"
      "With no benchmark named, all run but the floors.\n");
  for (const Benchmark* const* family = families; *family; family++) {
    for (const Benchmark* each = *family; each->name; each++) {
      printf("  %-18s  %s\n", each->name, each->summary);
    }
  }
}

// Every PE reads the same command line, so all of them come here together.
void refuse(const char* what, const char* value, const char* cure) {
  if (shmem_my_pe() == 0) fprintf(stderr, "transom-bench: %s '%s'; %s\n", what, value, cure);
  shmem_finalize();
  exit(USAGE_ERROR);
}

// Reads a size of at most 1 TiB and moves `text` past it. Returns 0 if there is none.
static size_t read_size(const char** text) {
  static const char units[] = "KMG";
  if (!isdigit((unsigned char)**text)) return 0;
  char* end = NULL;
  const size_t count = strtoull(*text, &end, 10);
  const char* unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
  const int shift = unit ? 10 * (int)(unit - units + 1) : 0;
  *text = unit ? end + 1 : end;
  return count > (size_t)1 << (40 - shift) ? 0 : count << shift;
}

static bool parse_sizes(const char* text, size_t* sizes) {
  int count = 0;
  do {
    const size_t first = read_size(&text);
    size_t last = first;
    if (*text == ':') {
      text++;
      last = read_size(&text);
    }
    if (first == 0 || last < first) return false;
    for (size_t size = first; size <= last; size *= 2) {
      if (count == MAX_SIZES) return false;
      sizes[count++] = size;
    }
  } while (*text++ == ',');
  sizes[count] = 0;
  return text[-1] == '\0';
}

static Options parse_options(int argc, char** argv) {
  static const struct option names[] = {
      {"sizes", required_argument, NULL, 's'}, {"memory", required_argument, NULL, 'm'},
      {"time", required_argument, NULL, 't'},  {"csv", no_argument, NULL, 'c'},
      {"help", no_argument, NULL, 'h'},        {0}};
  Options options = {.heap = true, .seconds = 0.01};
  parse_sizes("1:1M", options.sizes);
  opterr = 0;
  for (int option; (option = getopt_long(argc, argv, "s:m:t:ch", names, NULL)) != -1;) {
    char* end = NULL;
    switch (option) {
      case 's':
        if (!parse_sizes(optarg, options.sizes)) {
          refuse("bad sizes", optarg, "give up to 64 positive ones, as in 8,64K or 1:4M");
        }
        break;
      case 'm':
        options.heap = strcmp(optarg, "heap") == 0 || strcmp(optarg, "both") == 0;
        options.global = strcmp(optarg, "global") == 0 || strcmp(optarg, "both") == 0;
        if (!options.heap && !options.global) {
          refuse("bad memory", optarg, "give heap, global or both");
        }
        break;
      case 't':
        options.seconds = strtod(optarg, &end) / 1e3;
        if (*end || !(options.seconds > 0 && options.seconds <= 1)) {
          refuse("bad time", optarg, "give milliseconds, above 0 and up to 1000");
        }
        break;
      case 'c': options.csv = true; break;
      case 'h':
        if (shmem_my_pe() == 0) print_usage();
        shmem_finalize();
        exit(EXIT_SUCCESS);
      default: refuse("unknown or incomplete option", argv[optind - 1], "see --help");
    }
  }
  return options;
}

static const Benchmark* find(const char* name) {
  for (const Benchmark* const* family = families; *family; family++) {
    for (const Benchmark* each = *family; each->name; each++) {
      if (strcmp(each->name, name) == 0) return each;
    }
  }
  refuse("unknown benchmark", name, "--help lists them");
}

static bool is_side(const char* word) { return strcmp(word, "H") == 0 || strcmp(word, "D") == 0; }

// Returns how many words are left before them.
static int parse_sides(int argc, char** argv, Options* options) {
  if (argc == optind || !is_side(argv[argc - 1])) return argc;
  if (argc - 1 == optind || !is_side(argv[argc - 2])) {
    refuse("only one side:", argv[argc - 1], "give two, as in D H");
  }
  options->local_on_gpu = *argv[argc - 2] == 'D';
  options->remote_on_gpu = *argv[argc - 1] == 'D';
  return argc - 2;
}

static bool can_run(const Benchmark* benchmark, const Options* options) {
  return benchmark->flow != HOST_ONLY || !uses_gpu(options);
}

static void for_each_chosen(char** names, const Options* options,
                            void (*visit)(const Benchmark*, const Options*)) {
  for (char** name = names; *name; name++) visit(find(*name), options);
  if (*names) return;
  for (const Benchmark* const* family = families; *family != floor_benchmarks; family++) {
    for (const Benchmark* each = *family; each->name; each++) {
      if (can_run(each, options)) visit(each, options);
    }
  }
}

// A mistake should not wait its turn.
static void plan(const Benchmark* benchmark, const Options* options) {
  if (!can_run(benchmark, options)) refuse("no GPU memory for", benchmark->name, "leave out the D");
  expect_rows(count_rows(benchmark, options));
}

int main(int argc, char** argv) {
  shmem_init();
  Options options = parse_options(argc, argv);
  argv[parse_sides(argc, argv, &options)] = NULL;
  for_each_chosen(argv + optind, &options, plan);
  if (shmem_n_pes() < 2) refuse("too few PEs:", "1", "start two or more, as with oshrun -n 2");

  if (shmem_my_pe() == 0) print_banner(options.csv);
  for_each_chosen(argv + optind, &options, run_tables);
  shmem_finalize();
  return EXIT_SUCCESS;
}
