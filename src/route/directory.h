// Who is where. Every PE holds the same answers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace transom {

class Directory {
 public:
  int pe() const;
  int pes() const;

  // Hosts are numbered from 0, in the order of their first PEs.
  int hosts() const;
  int host_of(int pe) const;
  int pes_on_this_host() const;

  // Whether the two map each other's heap and control segment. It is an equivalence.
  bool share_memory(int one, int other) const;

  // Whether `pe` runs our executable. Only then are static variables symmetric with it.
  bool same_executable(int pe) const;

  // "PE 3 on node7"
  std::string name_of(int pe) const;
};

}  // namespace transom
