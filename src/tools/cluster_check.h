// `transom-info --check`: tries a job's hosts, the links between them and their NICs' features, and
// says what is wrong and the cure.
#pragma once

#include <string>

namespace transom {

// Every process of the job calls it, and the first prints, starting with `build`. Returns this
// one's exit status.
int check_cluster(const std::string& build);

}  // namespace transom
