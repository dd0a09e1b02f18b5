#include "route/query.h"

#include <list>
#include <thread>

#include "base/error.h"

namespace transom {

bool Query::step() {
  try {
    if (!socket_) {
      std::optional<Answer> answer = dialer_.step();
      if (!answer) return false;
      socket_ = std::move(answer->socket);
    }
    return receive_record(socket_, reply_, filled_) != Arrival::partial;
  } catch (const Error&) {
    return true;
  }
}

void send_reply(Visitor& visitor, const Reply& reply) {
  if (const Descriptor socket = visitor.answer(Verdict::yes)) send_record(socket, reply);
}

void ask_each(std::span<const int> pes, const std::function<Query(int pe)>& ask,
              const std::function<void(int pe, const Reply&)>& take,
              const std::function<bool()>& moot) {
  using namespace std::chrono_literals;
  constexpr size_t most_at_once = 128;
  struct Open {
    int pe;
    Query query;
    Clock::time_point deadline = Clock::now() + 1s;
  };
  std::list<Open> open;
  // The service thread drives the connections meanwhile. The waiting loop would report this wait
  // too.
  while ((!pes.empty() || !open.empty()) && !moot()) {
    for (; !pes.empty() && open.size() < most_at_once; pes = pes.subspan(1)) {
      open.push_back({pes.front(), ask(pes.front())});
    }
    const auto now = Clock::now();
    open.remove_if([&](Open& one) {
      if (!one.query.step()) return now > one.deadline;
      if (const Reply* reply = one.query.reply()) take(one.pe, *reply);
      return true;
    });
    std::this_thread::sleep_for(200us);
  }
}

}  // namespace transom
