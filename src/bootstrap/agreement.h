// The settings of a whole job.
#pragma once

#include "base/settings.h"
#include "bootstrap/bootstrap.h"

namespace transom {

struct Agreement {
  Settings settings;
  // Every PE must lay its heap out alike, even if only one runs under a checker.
  bool any_pe_has_memory_checker = false;
  bool any_pe_restarts = false;
};

// Collective. Reads each PE's environment, and prints each warning once for the job. Throws
// JobError for a bad value, or for a setting that must be the same on every PE and is not.
Agreement agree_on_settings(Bootstrap& bootstrap, bool restarts = false);

}  // namespace transom
