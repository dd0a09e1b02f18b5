#include "protocol/message_stream.h"

namespace transom {

// Batches wait while the send buffer holds more than this, which is how a slow peer pushes back.
constexpr size_t request_room = 64 * KiB;

MessageStream::MessageStream(Worker& worker, ConnectionOptions options, Owner& owner,
                             const StreamResources& resources, int pe)
    : owner_(owner),
      credits_(resources.credits),
      executor_(resources, pe, send_buffer_),
      held_(resources, pe, executor_, send_buffer_,
            [this](const std::function<void()>& rest) {
              guarded(rest);
              send_buffered();
            }),
      connection_(worker.open(*this, std::move(options))) {}

bool MessageStream::has_room() const { return !closed_ && send_buffer_.held() < request_room; }

bool MessageStream::submit(const Batch::Part& batch, Sender& sender) {
  const bool fetches = !batch.places.empty();
  const bool may_be_held = batch.touches_gpu || answered() < last_to_gpu_;
  const bool wants_reply = fetches || batch.wants_reply || may_be_held;
  if (!has_room() || (wants_reply && awaited_.count() >= credits_) ||
      (fetches && awaited_.bytes_at_target() >= result_window) ||
      (may_be_held && awaited_.bytes_requested() >= held_window)) {
    return false;
  }
  const bool all_answered = answered() >= sender.last;
  const bool gpu_answered = batch.touches_gpu && answered() >= sender.last_to_gpu;
  if (all_answered || gpu_answered) match_refusals(sender);
  if (all_answered) sender.first = requested_ + 1;
  if (gpu_answered) sender.first_to_gpu = requested_ + 1;
  sender.last = ++requested_;
  if (batch.touches_gpu) last_to_gpu_ = sender.last_to_gpu = requested_;
  if (fetches) sender.last_result = requested_;
  if (wants_reply) awaited_.add(sender.last_asked = requested_, batch);

  send_buffer_.share(batch.requests, batch.buffer);
  if (!batch.large_data.empty()) {
    send_buffer_.refer(batch.large_data);
    sender.last_source = send_buffer_.end();
  }
  send({.kind = Kind::end_of_batch, .wants_reply = static_cast<uint8_t>(wants_reply)});
  return true;
}

void MessageStream::match_refusals(Sender& sender) const {
  for (const Refusal& refusal : std::span(refusals_).subspan(sender.refusals_seen)) {
    // A failed GPU copy is matched against GPU requests only. A barrier's put gets no reply, so a
    // sender's whole range may span the requests of another.
    const bool of_gpu = refusal.status == Status::copy_failed;
    if (refusal.first <= (of_gpu ? sender.last_to_gpu : sender.last) &&
        refusal.last >= (of_gpu ? sender.first_to_gpu : sender.first)) {
      sender.refusal = refusal.status;
    }
  }
  sender.refusals_seen = refusals_.size();
}

Status MessageStream::take_refusal(Sender& sender) const {
  match_refusals(sender);
  return std::exchange(sender.refusal, Status::ok);
}

void MessageStream::send(Header header, std::span<const std::byte> payload) noexcept {
  header.size = payload.size();
  guarded([&] {
    send_buffer_.copy(bytes_of(header));
    send_buffer_.copy(payload);
  });
  send_buffered();
}

bool MessageStream::add_fragment(uint64_t group, uint64_t signature,
                                 std::span<const std::byte> bytes) {
  if (!has_room()) return false;
  const std::array headers{Header{.kind = Kind::group, .subject = group},
                           Header{.kind = Kind::fragment,
                                  .size = static_cast<uint32_t>(bytes.size()),
                                  .subject = signature}};
  send_buffer_.copy(bytes_of(headers));
  bytes.size() <= copied_fragment ? send_buffer_.copy(bytes) : send_buffer_.refer(bytes);
  return true;
}

bool MessageStream::add_ready(uint64_t group) {
  if (!has_room()) return false;
  send_buffer_.copy(bytes_of(Header{.kind = Kind::ready, .subject = group}));
  return true;
}

template <class Work>
void MessageStream::guarded(Work&& work) noexcept {
  try {
    if (!closed_) work();
  } catch (const LocalError& error) {
    owner_.lost(error.what(), Fault::local);
  } catch (const Error& error) {
    owner_.lost(error.what(), Fault::remote);
  } catch (const std::exception& error) {
    owner_.lost(error.what(), Fault::local);
  }
}

void MessageStream::send_buffered() noexcept {
  if (send_buffer_.empty() || blocked_) return;
  guarded([&] {
    send_buffer_.flush(*connection_);
    blocked_ = !send_buffer_.empty();
    sent_.store(send_buffer_.sent(), std::memory_order_release);
  });
}

void MessageStream::writable() {
  blocked_ = false;
  send_buffered();
}

void MessageStream::close() noexcept {
  if (std::exchange(closed_, true)) return;
  connection_->close(Connection::Closing::by_polling);
  send_buffer_.discard();
  awaited_.discard();
}

void MessageStream::receive(std::span<const std::byte> bytes) {
  ++heard_;
  guarded([&] {
    reader_.feed(bytes);
    executor_.send_results();
    check_backlog();
  });
  send_buffered();
}

void MessageStream::landed(size_t size) {
  ++heard_;
  guarded([&] {
    if (inbox_) inbox_->landed(size);
    reader_.landed(size);
  });
  send_buffered();
}

void MessageStream::noticed(uint32_t notice) {
  guarded([&] { owner_.take_notice(FragmentId{notice}); });
}

size_t MessageStream::take_words(std::span<const std::byte> bytes) {
  if (!held_.is_holding()) [[likely]] {
    return executor_.take_words(bytes);
  }
  const size_t size = WordRequest::Code(static_cast<uint8_t>(bytes[0])).size();
  held_.add(bytes.first(size));
  return size;
}

inline bool MessageStream::holds(const Header& request) {
  if (request.segment == SegmentId::gpu) [[unlikely]] {
    if (GpuStaging* gpu = owner_.gpu_staging()) held_.use(*gpu);
  }
  return held_.is_holding();
}

bool MessageStream::take(const Header& header, std::span<const std::byte> payload) {
  if (is_request(header.kind)) {
    if (!has_served_) [[unlikely]] {
      connection_->carries_data = has_served_ = true;
      owner_.expect_traffic();
    }
    if (!holds(header)) [[likely]] {
      executor_.take(header, payload);
    } else if (header.kind == Kind::end_of_batch) {
      held_.end_batch(header);
    } else {
      held_.add(bytes_of(header));
      held_.add(payload);
    }
  } else if (header.kind == Kind::results) {
    awaited_.store(payload);
    if (header.status != Status::ok) awaited_.skip(header.subject);
  } else if (header.kind == Kind::reply) {
    take_reply(header);
  } else if (header.kind == Kind::group) {
    inbox_ = owner_.inbox(header.subject);
  } else if (header.kind == Kind::fragment) {
    inbox().begin(header.subject, payload.size());
    std::exchange(inbox_, nullptr)->store(payload);
  } else if (header.kind == Kind::ready) {
    owner_.inbox(header.subject)->add_ready();
  } else if (header.kind == Kind::control) {
    owner_.take_control(payload);
  } else if (is_tunnelled(header.kind)) {
    owner_.take_tunnelled(header, payload);
  } else {
    owner_.take_rendezvous(header, payload);
  }
  return !closed_;
}

std::byte* MessageStream::destination(const Header& header) {
  // A fragment's receive may be posted while it arrives, so landing() asks its inbox each time.
  if (header.kind == Kind::fragment) {
    inbox().begin(header.subject, header.size);
    return nullptr;
  }
  inbox_.reset();
  if (header.kind == Kind::tunnel) {
    tunnelled_.resize(header.size);
    return tunnelled_.data();
  }
  if (header.kind != Kind::results) {
    if (!holds(header)) return executor_.destination(header);
    held_.add(bytes_of(header));
    return held_.extend(header.size);
  }
  std::byte* place = awaited_.place_for(header.size);
  lands_results_ = place != nullptr;
  return place;
}

void MessageStream::spill(const Header& header, std::span<const std::byte> bytes) {
  if (header.kind == Kind::fragment) return inbox_->store(bytes);
  header.kind == Kind::results ? awaited_.store(bytes) : executor_.spill(header, bytes);
}

bool MessageStream::finish(const Header& header) {
  if (header.kind == Kind::fragment) {
    inbox_.reset();
  } else if (header.kind == Kind::tunnel) {
    owner_.take_tunnelled(header, std::exchange(tunnelled_, {}));
  } else if (header.kind != Kind::results) {
    if (!held_.is_holding()) executor_.finish(header);
  } else if (lands_results_) {
    awaited_.skip(header.size);
  }
  return !closed_;
}

Inbox& MessageStream::inbox() const {
  if (!inbox_) fail("it sent a fragment without its group");
  return *inbox_;
}

void MessageStream::take_reply(const Header& header) {
  awaited_.take_reply(header.subject);
  if (header.status != Status::ok) {
    refusals_.push_back({answered() + 1, header.subject, header.status});
    refusal_count_.store(refusals_.size(), std::memory_order_relaxed);
  }
  answered_.store(header.subject, std::memory_order_release);
}

// A peer that keeps to its credits and its window cannot make us hold more than this.
void MessageStream::check_backlog() const {
  constexpr size_t frame = sizeof(Header) + small_payload;
  if (send_buffer_.held() > request_room + BatchMemory::largest + result_window +
                                Batch::max_results + frame * (credits_ + max_staging_depth)) {
    fail("it makes requests faster than it reads the replies");
  }
}

}  // namespace transom
