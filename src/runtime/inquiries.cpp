#include "runtime/inquiries.h"

#include <unistd.h>

#include <algorithm>

#include "control/query.h"
#include "pe/local_pe.h"

namespace transom {
namespace {

using namespace std::chrono_literals;

// A wait looks for a question far more often, if it has a core.
constexpr auto noticing_time = 250ms;
// A collective's description waits a second for a PE that does not answer.
constexpr auto describing_time = 3s;

// Of the PEs at one place, and of the whole job, so many say what they wait for.
constexpr size_t described_at_a_place = 4;
constexpr size_t most_described = 64;

constexpr const char* not_waiting = "computing, or in calls that do not wait long";

// Unlike Pes{}, it leaves none out.
std::string all_of_these(const std::vector<int>& pes) {
  std::string list;
  for (size_t first = 0, last = 0; first < pes.size(); first = ++last) {
    while (last + 1 < pes.size() && pes[last + 1] == pes[last] + 1) ++last;
    add_item(list, ", ", pes[first], last > first ? concat("-", pes[last]) : "");
  }
  return concat(pes.size() > 1 ? "PEs " : "PE ", list);
}

}  // namespace

std::string inquiry_socket_of(pid_t process) { return concat("transom-ask-", process); }

Inquiries::Inquiries(LocalPe& local) : local_(local) {
  local.engine().answer_questions([this](const auto& describe) { answer_from_wait(describe); });
  local.control().handle(ControlKind::read_activity, [this](ControlRequest& request) {
    on_own_thread([this, request = std::move(request)]() mutable {
      request.reply(Verdict::yes, describe_self(static_cast<Question>(request.subject())));
    });
  });
  const std::lock_guard lock(local.engine());
  try {
    socket_ = listen_unix(inquiry_socket_of(getpid()));
    watch_.emplace(local.engine().poller(), socket_.get(), static_cast<Watcher&>(*this));
  } catch (const Error&) {
    // A container that shares our network may have a process with our number. The job can do
    // without, and can still be asked through its other PEs.
    socket_ = {};
  }
}

Inquiries::~Inquiries() {
  ending_ = true;
  local_.control().handle(ControlKind::read_activity, {});
  {
    const std::lock_guard lock(local_.engine());
    watch_.reset();
  }
  threads_.clear();
  local_.engine().answer_questions({});
}

template <class Work>
void Inquiries::on_own_thread(Work work) {
  constexpr size_t most_threads = 8;
  threads_.remove_if(
      [](const auto& each) { return each.wait_for(0s) == std::future_status::ready; });
  if (threads_.size() == most_threads) return;
  const SignalsBlocked blocked;  // the thread inherits the mask
  try {
    // The future keeps the function, so its socket is moved out to be closed when it returns.
    threads_.push_back(std::async(std::launch::async,
                                  [work = std::move(work)]() mutable { Work(std::move(work))(); }));
  } catch (const std::system_error&) {
    // The asker sees its connection close.
  }
}

void Inquiries::ready(bool /*writable*/) {
  Descriptor asker = open_descriptor(
      [&] { return accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC); });
  if (!asker && (errno == EMFILE || errno == ENFILE)) {
    // The connection would stay ready, and keep the progress thread busy for good.
    watch_.reset();
    socket_ = {};
  }
  if (!asker || !same_user(asker) || !send_record(asker, bytes_of('\n'))) return;
  on_own_thread([this, asker = std::move(asker)] {
    constexpr size_t fits_a_socket = 100 * KiB;
    std::string text = describe_job();
    if (text.size() > fits_a_socket) text = text.substr(0, fits_a_socket) + "... and more\n";
    send_record(asker, std::as_bytes(std::span(text)));
  });
}

Query Inquiries::ask(int pe, Question question) const {
  return {local_.control(), pe, ControlKind::read_activity, static_cast<uint64_t>(question)};
}

std::string Inquiries::describe_job() {
  std::vector<std::string> calls(static_cast<size_t>(local_.pes()));
  std::vector<int> others;
  for (int pe = 0; pe < local_.pes(); ++pe) {
    if (pe != local_.pe()) others.push_back(pe);
  }
  calls[static_cast<size_t>(local_.pe())] = describe_self(Question::call);
  ask_each(
      others, [&](int pe) { return ask(pe, Question::call); },
      [&](int pe, const ControlPayload& reply) { calls[static_cast<size_t>(pe)] = text_of(reply); },
      [&] { return ending_.load(); });

  std::map<std::string, std::vector<int>> by_call;
  std::vector<int> described;
  for (int pe = 0; pe < local_.pes(); ++pe) {
    const std::string& call = calls[static_cast<size_t>(pe)];
    std::vector<int>& alike = by_call[call];
    alike.push_back(pe);
    if (call.empty() || call == not_waiting || alike.size() > described_at_a_place) continue;
    if (described.size() < most_described) described.push_back(pe);
  }
  const std::map<int, std::string> awaited = ask_what_they_await(described);

  std::string text;
  for (int first = 0; first < local_.pes(); ++first) {
    const std::string& call = calls[static_cast<size_t>(first)];
    const std::vector<int>& alike = by_call[call];
    if (alike.front() != first) continue;
    text += concat(all_of_these(alike), ": ",
                   call.empty() ? "no answer; stopped, ended or on a silent host" : call, "\n");
    for (const int pe : alike) {
      if (awaited.contains(pe)) text += concat("  PE ", pe, " waits for ", awaited.at(pe), "\n");
    }
  }
  return text;
}

// Leaves out a PE that has left its wait meanwhile.
std::map<int, std::string> Inquiries::ask_what_they_await(std::vector<int> pes) {
  std::map<int, std::string> answers;
  if (std::erase(pes, local_.pe()) != 0) answers[local_.pe()] = describe_self(Question::awaited);
  ask_each(
      pes, [&](int pe) { return ask(pe, Question::awaited); },
      [&](int pe, const ControlPayload& reply) { answers[pe] = text_of(reply); },
      [&] { return ending_.load(); }, describing_time);
  std::erase_if(answers, [](const auto& answer) { return answer.second == not_waiting; });
  return answers;
}

// Those who ask at once share one look, or the last would wait for too long.
std::string Inquiries::describe_self(Question question) {
  const auto asked = Clock::now();
  const std::lock_guard alone(one_question_);
  Answer& latest = latest_[static_cast<size_t>(question)];
  if (latest.time < asked) latest = {look_at_self(question), Clock::now()};
  return latest.text;
}

std::string Inquiries::look_at_self(Question question) {
  std::unique_lock lock(mutex_);
  question_ = question;
  sighting_.reset();
  local_.engine().set_question(true);
  const auto is_answered = [&] { return sighting_.has_value(); };
  if (!answered_.wait_for(lock, noticing_time, is_answered) && !question_) {
    answered_.wait_for(lock, describing_time, is_answered);
  }
  local_.engine().set_question(false);
  question_.reset();
  const std::optional<Sighting> seen = std::move(sighting_);
  lock.unlock();
  if (!seen) return not_waiting;
  if (question == Question::call) return concat("in ", seen->call, seen->stack.called_at());
  return seen->awaited.empty() ? not_waiting : seen->awaited;
}

void Inquiries::answer_from_wait(const Progress::Description& describe) {
  std::unique_lock lock(mutex_);
  const std::optional<Question> question = std::exchange(question_, std::nullopt);
  if (!question) return;
  lock.unlock();
  Sighting sighting{current_call, CallStack(), ""};
  // A failure to describe the wait is no reason to end it.
  if (question == Question::awaited) FirstError().attempt([&] { sighting.awaited = describe(); });
  lock.lock();
  sighting_ = std::move(sighting);
  answered_.notify_one();
}

}  // namespace transom
