#include "rma/context.h"

#include <algorithm>

#include "control/membership.h"
#include "rma/context_guard.h"
#include "rma/endpoint_table.h"
#include "rma/gpu_route.h"
#include "rma/request.h"
#include "rma/weak_ordering.h"

namespace transom {

Context::Context(const Resources& resources, ContextUser user, bool shared)
    : shared_(shared),
      resources_(resources),
      worker_(std::make_unique<LazyWorker>(LazyWorker{user})),
      endpoints_(std::make_unique<EndpointTable>(
          resources.services, resources.host_map, *worker_,
          EndpointTable::Owner{[this](Endpoint& endpoint) { add_to_lists(endpoint); },
                               [this](Endpoint& endpoint) { remove_from_lists(endpoint); },
                               [this] { advance_endpoints(); }})) {}

Context::~Context() {
  FirstError().attempt([&] { quiet(); });
  held_.reset();
  const auto awaited = [&] { return describe(); };
  // Every operation must leave, even one that no quiet waits for.
  FirstError().attempt([&] { wait([&] { return unsent_.empty(); }, awaited); });
  // Its worker outlives it, and must keep no share of the direct connections. After the last
  // barrier no peer needs to answer any more.
  if (resources_.services.workers.job_runs()) {
    FirstError().attempt([&] { wait([&] { return endpoints_->release_all(); }, awaited); });
  }
  resources_.services.engine.cancel(*this);
  if (worker_->worker) resources_.services.workers.give_back(std::move(worker_->worker));
  if (worker_->sockets) resources_.services.workers.give_back(std::move(worker_->sockets));
}

// Endpoints.

void Context::add_to_lists(Endpoint& endpoint) {
  if (endpoint.has_unsent() && !std::exchange(endpoint.listed.unsent, true)) {
    unsent_.push_back(&endpoint);
  }
  if (!endpoint.needs_quiet()) return;
  if (!std::exchange(endpoint.listed.unfenced, true)) unfenced_.push_back(&endpoint);
  if (std::exchange(endpoint.listed.needs_quiet, true)) return;
  need_quiet_.push_back(&endpoint);
  // Relaxed: a quiet that must cover this operation is ordered after it by the program.
  busy_.store(true, std::memory_order_relaxed);
}

void Context::remove_from_lists(Endpoint& endpoint) {
  for (auto* list : {&need_quiet_, &unfenced_, &unsent_}) std::erase(*list, &endpoint);
}

bool Context::advance_endpoints() {
  bool moved = worker_->worker && worker_->worker->poll();
  moved |= worker_->sockets && worker_->sockets->poll();
  // Their requests would keep room in the bounce ring until the NIC gave up.
  if (worker_->worker && !unsent_.empty() && resources_.membership.any_failed()) {
    worker_->worker->close_failed_connections();
  }
  std::erase_if(unsent_, [&](Endpoint* endpoint) {
    moved |= endpoint->advance();
    return !(endpoint->listed.unsent = endpoint->has_unsent());
  });
  return moved;
}

// From here on another thread may advance the context, so this is the last thing that a guard does.
void Context::become_task() {
  is_task_ = true;
  resources_.services.engine.schedule(*this);
}

// The engine would find that out too, but until it does the context takes its mutex.
void Context::stop_being_task() {
  if (!is_task_ || shared_ || !unsent_.empty()) return;
  ProgressEngine& engine = resources_.services.engine;
  if (const ProgressEngine::Access access(engine, std::try_to_lock); access) {
    engine.cancel(*this);
    is_task_ = false;
  }
}

Task::Status Context::advance() noexcept {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return Status::waiting;
  bool moved = false;
  try {
    review_batches();
    moved = advance_endpoints();
  } catch (const std::exception& error) {
    resources_.services.peers.report(error.what());
  }
  if (!unsent_.empty()) return moved ? Status::moved : Status::waiting;
  if (bursts_.is_holding()) bursts_.release(Clock::now());
  is_task_ = false;
  return Status::finished;
}

std::string Context::describe() const { return "a peer to take a message"; }

// Waiting.

// `done` runs under the guard.
template <class Done, class Describe>
void Context::wait(Done&& done, Describe&& describe) {
  for (Backoff backoff(resources_.services.engine);; backoff.pause(describe)) {
    Guard guard(*this);
    release_batches();
    if (advance_endpoints()) backoff.reset();
    if (done()) return;
    guard.return_to_wait();
  }
}

// Repeats `question` until it gives an answer.
template <class Question>
auto Context::ask(int pe, Question&& question) {
  decltype(question()) answer;
  const auto is_answered = [&] { return (answer = question()).has_value(); };
  if (const Guard guard(*this); is_answered()) return *answer;
  wait(is_answered, [&] { return resources_.services.routes.describe_wait(pe, false); });
  return *answer;
}

RemoteRange Context::range_at(Address address, size_t size, int pe) {
  return ask(pe, [&]() -> std::optional<RemoteRange> {
    const bool is_relayed = endpoints_->find(pe) == nullptr && resources_.services.routes.relays();
    return is_relayed ? RemoteRange{size, false} : endpoints_->own(pe).range_at(address, size);
  });
}

bool Context::nic_executes(Address word, const Atomic& atomic, int pe) {
  return resources_.services.networks.nic_may_execute(word, atomic) &&
         ask(pe, [&] { return endpoints_->own(pe).nic_executes(word, atomic); });
}

void Context::wait(Request& request) {
  if (!request.is_pending()) return;
  has_waited = true;
  wait_for(resources_.services.engine, request);
}

void Context::await(int pe, CompletionLevel level) {
  Request request(*this);
  {
    Guard guard(*this);
    request.begin(endpoints_->in_use(pe), level);
    guard.return_to_wait();
  }
  wait(request);
}

// Errors.

// At once, since another thread's quiet finds nothing left to wait for.
void Context::note_error(const Endpoint& endpoint) {
  if (returns_errors_ && !error_)
    error_ = {endpoint.peer().pe(), endpoint.peer().health().failed()};
}

void Context::record_error(int pe) {
  const bool pe_failed = resources_.membership.await_revocation(pe);
  const Guard guard(*this);
  if (!error_ || error_->pe == pe) error_ = {pe, pe_failed};
}

std::optional<ContextError> Context::take_error() {
  const Guard guard(*this);
  return std::exchange(error_, std::nullopt);
}

// Fence and quiet.

void Context::hold_operations(WeakOrdering& ordering) {
  held_ = std::make_unique<HeldOperations>(*this, ordering);
  busy_.store(true,
              std::memory_order_relaxed);  // for good, so that it hears of each fence and quiet
}

void Context::fence_busy() {
  if (held_) held_->fence();
  fence_endpoints();
}

void Context::quiet_busy(int pe, Request* request) {
  if (held_) held_->complete(pe);
  flush(CompletionLevel::remote, pe, request);
}

void Context::fence_endpoints() {
  Request neighbours(*this);
  GpuRoute* gpu = nullptr;
  {
    const Guard guard(*this);
    const HostMap& host_map = resources_.host_map;
    std::erase_if(unfenced_, [&](Endpoint* each) {
      each->fence();
      // A mapped store checks no fence, so the work that it could overtake is completed now. Such
      // an endpoint stays listed until then, for another thread's fence.
      if (each->needs_quiet() && host_map.share_memory(host_map.pe(), each->peer().pe())) {
        neighbours.begin(*each, CompletionLevel::remote);
        neighbours.is_flush_ = true;
        return false;
      }
      each->listed.unfenced = false;
      return true;
    });
    gpu = gpu_route_.get();
  }
  FirstError errors;
  errors.attempt([&] { wait(neighbours); });
  if (gpu != nullptr) errors.attempt([&] { attempt_on_gpu([&] { gpu->wait(); }); });
  errors.rethrow();
}

void Context::quiet_except(int pe) {
  Request others(*this, [pe](int other) { return other != pe; });
  quiet(every_pe, &others);
  wait(others);
  if (busy()) flush(CompletionLevel::local, pe);
  fence();
}

void Context::flush(CompletionLevel level, int pe, Request* request) {
  std::optional<Request> own;
  if (request == nullptr) request = &own.emplace(*this);
  {
    Guard guard(*this);
    request->begin_flush(level, pe);
    guard.return_to_wait();
  }
  if (own) wait(*own);
}

void Context::update_busy(uint64_t gpu_copies_done) {
  const Guard guard(*this);
  gpu_copies_done_ = std::max(gpu_copies_done_, gpu_copies_done);
  // From the end only, so that a quiet of one PE does not take time for each of the others.
  while (!need_quiet_.empty() && !need_quiet_.back()->needs_quiet()) {
    need_quiet_.back()->listed.needs_quiet = false;
    need_quiet_.pop_back();
  }
  // Release: pairs with busy().
  busy_.store(!need_quiet_.empty() || gpu_copies_done_ != gpu_copies_ || held_,
              std::memory_order_release);
}

void Context::stop_session() {
  if (!in_session_.exchange(false, std::memory_order_relaxed)) return;
  const Guard guard(*this);
  release_batches();
  advance_endpoints();
}

// GPU memory.

GpuRoute& Context::gpu_route() {
  {
    const Guard guard(*this);
    if (gpu_route_) return *gpu_route_;
  }
  auto made = std::make_unique<GpuRoute>(*this);  // it calls the driver
  const Guard guard(*this);
  if (!gpu_route_) gpu_route_ = std::move(made);
  return *gpu_route_;
}

void Context::note_gpu_copy() {
  const Guard guard(*this);
  ++gpu_copies_;
  busy_.store(true, std::memory_order_relaxed);
}

void Context::attempt_on_gpu(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error&) {
    if (!returns_errors_) throw;
    record_error(resources_.host_map.pe());
  }
}

}  // namespace transom
