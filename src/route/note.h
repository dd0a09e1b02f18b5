// What PEs tell each other about the job itself, on the sockets that they have.
#pragma once

#include <string_view>

#include "protocol/peer.h"

namespace transom {

struct Note {
  enum class Topic : uint64_t {
    ping,
    pong,
    failed,  // `subject` is the PE, and the text says why
    ending,  // the job has failed; `subject` is 1 if some PE is known to have said why
    token,   // every living PE before the receiver is in shmem_finalize
  };

  Topic topic;
  uint64_t subject = 0;
};

static_assert(sizeof(Note) == 16);

// Under the engine's lock.
inline void send_note(Peer& peer, const Note& note, std::string_view text = {}) {
  std::string frame(reinterpret_cast<const char*>(&note), sizeof note);
  peer.tell(Kind::note, frame.append(text));
}

}  // namespace transom
