// Answers `transom-info --ask`: the PE that is asked finds out what every PE is doing.
//
// A PE learns that of itself by leaving a question for its own waits, so calls record nothing for
// it.
#pragma once

#include <sys/types.h>

#include <array>
#include <condition_variable>
#include <future>
#include <list>
#include <optional>

#include "control/control_plane.h"
#include "debug/call_stack.h"
#include "progress/engine.h"

namespace transom {

class LocalPe;
class Query;

// The abstract Unix socket of the PE in that process. It sends a newline at once, then the answer.
std::string inquiry_socket_of(pid_t process);

class Inquiries final : Watcher {
 public:
  explicit Inquiries(LocalPe& local);
  ~Inquiries();

 private:
  // Describing a collective's wait asks all its members, so only a few PEs are asked for that.
  enum class Question : uint8_t { call, awaited };

  struct Sighting {
    const char* call;
    CallStack stack;
    std::string awaited;
  };

  struct Answer {
    std::string text;
    Clock::time_point time;
  };

  void ready(bool writable) override;
  // Neither the progress thread nor a waiting one may be held up.
  template <class Work>
  void on_own_thread(Work work);

  Query ask(int pe, Question question) const;
  std::string describe_job();
  std::map<int, std::string> ask_what_they_await(std::vector<int> pes);
  std::string describe_self(Question question);
  std::string look_at_self(Question question);
  void answer_from_wait(const Progress::Description& describe);

  LocalPe& local_;
  std::atomic<bool> ending_ = false;

  std::mutex one_question_;
  std::array<Answer, 2> latest_;  // by question, under that mutex
  std::mutex mutex_;
  std::condition_variable answered_;
  std::optional<Question> question_;  // until a wait takes it
  std::optional<Sighting> sighting_;

  // Under the engine's lock.
  Descriptor socket_;
  std::optional<Watch> watch_;
  std::list<std::future<void>> threads_;
};

}  // namespace transom
