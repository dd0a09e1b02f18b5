// How a PE sets up its GPU, and the routes to its neighbours' GPU heaps.
#include <algorithm>

#include "base/log.h"
#include "pe/parts.h"

namespace transom {

// This adds a step to every sync, so it must not change while one may be under way.
void LocalPe::Parts::agree_on_gpu_flushes() {
  if (!networks.job_uses_verbs()) return;
  const auto may_run_kernels = [this](int pe) { return may_use_gpu(pe) != std::byte{0}; };
  for (const int pe : neighbours_in_turn()) {
    if (may_run_kernels(pe) || may_run_kernels(host_map.pe())) gpus.flush_for_neighbours();
  }
}

void LocalPe::Parts::prepare_gpu_reductions() {
  try {
    gpu_resources.prepare_reductions();
  } catch (const Error& error) {
    reporter.log_once(Notice::gpu_kernels,
                      concat("the CPU will reduce GPU memory, which is slower: ", error.what()));
  }
}

void LocalPe::Parts::open_ipc_server() {
  if (ipc_server || neighbours_in_turn().empty()) return;
  auto server = std::make_unique<IpcServer>(gpus.gpu(), memory);
  const std::lock_guard lock(engine);
  ipc_server = std::move(server);
}

void LocalPe::Parts::map_gpu_pieces(Interval piece) {
  for (const int pe : neighbours_in_turn()) {
    if (!gpus.wants_piece_of(pe)) continue;
    const Answer answer = ask_neighbour(pe, ControlKind::gpu_memory);
    try {
      gpus.attach(pe, piece, answer.descriptors);
    } catch (const Error& error) {
      reach_by_ipc(pe, error.what());
    }
  }
  if (piece.begin == 0 && (settings.debug || (settings.info && host_map.pe() == 0))) {
    tell_of_gpu_routes();
  }
}

// Two GPUs of a host need not reach each other at all. Messages then carry the data.
void LocalPe::Parts::reach_by_ipc(int pe, const char* why_not_mapped) {
  Answer answer = ask_neighbour(pe, ControlKind::gpu_ipc);
  try {
    ipc.connect(gpus.gpu(), pe, std::move(answer.socket));
  } catch (const Error& error) {
    reporter.log_once(
        Notice::gpu_heap,
        concat("the GPU heap of PE ", pe,
               " is staged through host memory, which is slower: ", why_not_mapped, ", and ",
               error.what(), "; if the scheduler shows each PE only its own GPU, show them all ",
               "(srun --gpu-bind=none) and choose with cudaSetDevice"));
  }
}

void LocalPe::Parts::tell_of_gpu_routes() {
  const std::vector<int> neighbours = neighbours_in_turn();
  const auto mapped =
      std::ranges::count_if(neighbours, [&](int pe) { return gpus.wants_piece_of(pe); });
  const auto by_ipc = std::ranges::count_if(neighbours, [&](int pe) { return ipc.reaches(pe); });
  log_line(host_map.pe(),
           concat("its GPU heap is on ", gpus.gpu().name(),
                  "; neighbours' GPU heaps mapped: ", mapped, ", by CUDA IPC: ", by_ipc,
                  ", staged: ", std::ssize(neighbours) - mapped - by_ipc, "; other hosts reach it ",
                  registrations.describe({SegmentId::gpu, 0}).registered != 0 ? "by GPUDirect RDMA"
                                                                              : "staged"));
}

void LocalPe::when_gpu_opens(std::function<void()> handler) {
  parts_->gpu_resources.when_opened(std::move(handler));
}

size_t LocalPe::open_gpu_heap() {
  const size_t capacity = parts_->gpus.open_heap();
  parts_->gpu_resources.open_for_heap();
  parts_->open_ipc_server();
  parts_->peers.open_gpu_staging(parts_->gpus.gpu());
  return capacity;
}

void LocalPe::pause_pinning() {
  if (gpus().in_use()) parts_->gpus.host_windows().pause();
}

void LocalPe::pin_host_heaps() {
  parts_->gpus.host_windows().resume();
  parts_->gpu_resources.pin_soon();
}

void LocalPe::prepare_gpu_transfers() {
  parts_->gpus.await_copies_to_heap();
  parts_->gpus.host_windows().resume();
  parts_->gpu_resources.pin_now();
}

void LocalPe::await_unpinning() { parts_->gpu_resources.await_unpinning(); }

void LocalPe::stop_pinning() { parts_->gpu_resources.stop_pinning(); }

}  // namespace transom
