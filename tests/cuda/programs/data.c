/* Data to move, and what arrived. */
#include "gpu.h"

enum { seeds = 4099, seed_step = 13 };

const char* pattern(unsigned seed) {
  enum { words = (most_bytes + seeds * seed_step) / sizeof(uint64_t) + 1 };
  static uint64_t* noise;
  if (noise == NULL) {
    noise = malloc(words * sizeof *noise);
    CHECK(noise != NULL);
    uint64_t state = 1;
    for (size_t i = 0; i < words; ++i) {
      state = state * 6364136223846793005U + 1442695040888963407U;
      noise[i] = state ^ state >> 32;
    }
  }
  return (const char*)noise + (size_t)(seed % seeds) * seed_step;
}

void fill(void* buffer, size_t size, unsigned seed) {
  CHECK(size <= most_bytes);
  copy(buffer, pattern(seed), size);
}

bool equals(const void* buffer, const void* wanted, size_t size) {
  static char* fetched;
  if (fetched == NULL) fetched = malloc(most_bytes);
  CHECK(fetched != NULL && size <= most_bytes);
  copy(fetched, buffer, size);
  return memcmp(fetched, wanted, size) == 0;
}

bool holds(const void* buffer, size_t size, unsigned seed) {
  return equals(buffer, pattern(seed), size);
}

bool chosen(void) {
  static uint32_t cases;
  const char* percent = getenv("API_TEST_PERCENT");
  const uint32_t spread = cases++ * 0x9e3779b9U; /* evenly, and in step with no loop */
  return percent == NULL || (uint64_t)spread * 100 >> 32 < (uint64_t)number(percent);
}

uint64_t counter(const char* name) {
  uint64_t value = 0;
  CHECK(shmemx_query_counter(name, &value) == 0);
  return value;
}
