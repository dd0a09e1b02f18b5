// Completion queues, their channels, and asynchronous events.

#include "double/fabric.h"

using namespace verbs_double;

namespace {

// Of a failed request's completion, only three fields mean anything.
ibv_wc scrambled(const ibv_wc& entry) {
  ibv_wc result{};
  result.opcode = (entry.opcode & IBV_WC_RECV) != 0 ? IBV_WC_SEND : IBV_WC_RECV;
  result.byte_len = result.imm_data = result.wc_flags = ~0U;
  result.wr_id = entry.wr_id;
  result.status = entry.status;
  result.qp_num = entry.qp_num;
  return result;
}

unsigned* unacknowledged_of(const ibv_async_event& event) {
  if (event.event_type == IBV_EVENT_CQ_ERR) {
    return &static_cast<CompletionQueue*>(event.element.cq)->unacknowledged;
  }
  if (!concerns_queue_pair(event.event_type)) return nullptr;
  return &static_cast<QueuePair*>(event.element.qp)->unacknowledged;
}

}  // namespace

bool verbs_double::concerns_queue_pair(ibv_event_type type) {
  return type != IBV_EVENT_CQ_ERR && type != IBV_EVENT_DEVICE_FATAL;
}

void verbs_double::raise_event(QueuePair& queue_pair, ibv_event_type type) {
  context_of(queue_pair.context).events.push({{.qp = &queue_pair}, type});
}

void verbs_double::complete(Fabric& fabric, ibv_cq* cq, Completion completion, bool solicited) {
  auto& queue = *static_cast<CompletionQueue*>(cq);
  if (queue.overrun) return;
  if (queue.entries.size() == static_cast<size_t>(queue.cqe)) {
    queue.overrun = true;
    fabric.violation("a completion queue overran");
    context_of(queue.context).events.push({{.cq = cq}, IBV_EVENT_CQ_ERR});
    return;
  }
  const bool failed = completion.entry.status != IBV_WC_SUCCESS;
  if (failed) completion.entry = scrambled(completion.entry);
  queue.entries.push_back(completion);
  using Armed = CompletionQueue::Armed;
  if (queue.armed == Armed::always || (queue.armed == Armed::solicited && (solicited || failed))) {
    queue.armed = Armed::no;
    static_cast<Channel*>(queue.channel)->events.push(cq);
  }
}

int verbs_double::poll_cq(ibv_cq* cq, int most, ibv_wc* entries) {
  const Locked fabric;
  auto& queue = *static_cast<CompletionQueue*>(cq);
  if (queue.overrun) return -EOVERFLOW;
  // A poller lends the NIC its core, which keeps tests quick on a crowded machine.
  advance(*fabric);
  int polled = 0;
  for (; polled < most && !queue.entries.empty(); queue.entries.pop_front()) {
    const Completion& first = queue.entries.front();
    if (QueuePair* queue_pair = fabric->queue_pairs.find(first.entry.qp_num)) {
      queue_pair->freed = std::max(queue_pair->freed, first.frees_up_to);
    }
    entries[polled++] = first.entry;
  }
  return polled;
}

int verbs_double::req_notify_cq(ibv_cq* cq, int solicited_only) {
  const Locked fabric;
  if (fabric->fails(Call::req_notify_cq)) return errno = EIO;
  if (cq->channel == nullptr) return fabric->violation("req_notify_cq: it has no channel");
  using Armed = CompletionQueue::Armed;
  Armed& armed = static_cast<CompletionQueue*>(cq)->armed;
  armed = std::max(armed, solicited_only != 0 ? Armed::solicited : Armed::always);
  return 0;
}

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  const Locked fabric;
  if (fabric->fails(Call::create_comp_channel)) return refuse(EMFILE);
  Channel& channel = fabric->channels.emplace_back();
  channel.context = context;
  channel.fd = channel.events.descriptor();
  return &channel;
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  const Locked fabric;
  if (fabric->completion_queues.count_if([&](const ibv_cq& cq) { return cq.channel == channel; }) >
      0) {
    return fabric->violation("destroy_comp_channel: a completion queue uses it", EBUSY);
  }
  fabric->channels.remove_if([&](const Channel& each) { return &each == channel; });
  return 0;
}

ibv_cq* ibv_create_cq(ibv_context* context, int entries, void* user, ibv_comp_channel* channel,
                      int vector) {
  const Locked fabric;
  if (fabric->fails(Call::create_cq)) return refuse(ENOMEM);
  if (entries < 1 || entries > max_completions || vector != 0 ||
      (channel != nullptr && channel->context != context)) {
    return refuse(fabric->violation("create_cq: a bad size, vector or channel"));
  }
  const auto locked = fabric->lock_memory(
      pinned_by_completion_queue(profile_of(context).provider, static_cast<size_t>(entries)));
  if (!locked) return nullptr;
  const uint32_t number = fabric->next_number++;
  CompletionQueue& queue = fabric->completion_queues.add(number);
  queue.context = context;
  queue.channel = channel;
  queue.cq_context = user;
  queue.handle = number;
  queue.cqe = entries;
  queue.locked = *locked;
  return &queue;
}

int ibv_destroy_cq(ibv_cq* cq) {
  const Locked fabric;
  const auto& queue = *static_cast<CompletionQueue*>(cq);
  const auto uses_it = [&](const ibv_qp& qp) { return qp.send_cq == cq || qp.recv_cq == cq; };
  if (fabric->queue_pairs.count_if(uses_it) > 0) {
    return fabric->violation("destroy_cq: a queue pair uses it", EBUSY);
  }
  if (queue.unacknowledged != 0) {
    return fabric->violation("destroy_cq: it would wait for ever for an acknowledgement", EBUSY);
  }
  if (cq->channel != nullptr) {
    static_cast<Channel*>(cq->channel)->events.drop_if([&](ibv_cq* each) { return each == cq; });
  }
  context_of(cq->context).events.drop_if([&](const ibv_async_event& event) {
    return event.event_type == IBV_EVENT_CQ_ERR && event.element.cq == cq;
  });
  fabric->locked -= queue.locked;
  fabric->completion_queues.remove(cq->handle);
  return 0;
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** user) {
  Locked fabric;
  const auto event = static_cast<Channel*>(channel)->events.pop(fabric.lock());
  if (!event) return -1;
  *cq = *event;
  *user = (*event)->cq_context;
  ++static_cast<CompletionQueue*>(*event)->unacknowledged;
  return 0;
}

void ibv_ack_cq_events(ibv_cq* cq, unsigned events) {
  const Locked fabric;
  static_cast<CompletionQueue*>(cq)->unacknowledged -= events;
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  Locked fabric;
  const auto next = context_of(context).events.pop(fabric.lock());
  if (!next) return -1;
  *event = *next;
  if (unsigned* unacknowledged = unacknowledged_of(*event)) ++*unacknowledged;
  return 0;
}

void ibv_ack_async_event(ibv_async_event* event) {
  const Locked fabric;
  if (unsigned* unacknowledged = unacknowledged_of(*event)) --*unacknowledged;
  fabric->acknowledged.notify_all();
}
