#include "route/sounding.h"

#include <algorithm>

namespace transom {

void sound_ring(Bootstrap& bootstrap, const Directory& directory, Fabric* fabric,
                std::span<const int> ring) {
  struct Ends {
    Endpoint to_next;
    Endpoint from_previous;
  };
  const auto place = static_cast<size_t>(std::ranges::find(ring, directory.pe()) - ring.begin());
  const bool member = place < ring.size();
  const int next = member ? ring[(place + 1) % ring.size()] : 0;
  const int previous = member ? ring[(place + ring.size() - 1) % ring.size()] : 0;
  const auto step = [&](int other, const auto& work) {
    together(bootstrap, [&] {
      try {
        if (member) work();
      } catch (const Error& error) {
        fail("this host's NIC does not reach ", directory.name_of(other), ": ", error.what(),
             "; check the link and the GIDs with transom-info");
      }
    });
  };

  std::unique_ptr<Sounding> to_next;
  std::unique_ptr<Sounding> from_previous;
  Ends ours{};
  step(next, [&] {
    to_next = fabric->open_sounding();
    from_previous = fabric->open_sounding();
    ours = {to_next->endpoint(), from_previous->endpoint()};
  });
  const std::vector<Ends> all = allgather(bootstrap, ours);
  step(previous, [&] { from_previous->connect(all[previous].to_next); });
  step(next, [&] {
    to_next->connect(all[next].from_previous);
    to_next->sound();
  });
}

}  // namespace transom
