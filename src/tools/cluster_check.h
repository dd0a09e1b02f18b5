// `transom-info --check`: tries every pair of a job's hosts, and says what is wrong and the cure.
#pragma once

namespace transom {

// Every process of the job calls it, and the first prints. Returns this one's exit status.
int check_cluster();

}  // namespace transom
