// The devices that clusters have, for the double to play.
#pragma once

#include "double/double.h"

namespace verbs_double {

Profile connectx_infiniband();
Profile connectx_roce();
Profile omni_path();
Profile broadcom();
Profile intel_e810();
Profile hisilicon();

// These have no reliable connections of InfiniBand's kind.
Profile efa();
Profile intel_e810_iwarp();

}  // namespace verbs_double
