// One PE's part in the world's collectives, without the runtime above them.
#pragma once

#include "collective/group.h"
#include "transport/job.h"

namespace transom::test {

struct Member {
  explicit Member(Pe& pe)
      : pe(pe),
        table(pe.local().control()),
        resources{pe.local().host_map(),
                  pe.local().memory(),
                  pe.local().progress(),
                  pe.local().membership(),
                  pe.local().channels(),
                  table,
                  pe.context(),
                  false,
                  false},
        group(resources, Members(Triplet{0, 1, pe.local().pes()}), GroupId::world) {}

  std::span<uint64_t> words(size_t offset, size_t count) const {
    return {reinterpret_cast<uint64_t*>(pe.heap(offset, 8 * count).data()), count};
  }

  Pe& pe;
  GroupTable table;
  GroupResources resources;
  Group group;
};

}  // namespace transom::test
