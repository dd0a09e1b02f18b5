// A bootstrap through shared memory, for PEs that are threads or forked children of one test.
#pragma once

#include <pthread.h>

#include "bootstrap/bootstrap.h"

namespace transom::test {

class Board : Immovable {
 public:
  explicit Board(int pes);

  int pes() const { return pes_; }
  void barrier();
  void merge(int pe, std::span<std::byte> bytes);

 private:
  pthread_barrier_t* gate() const { return reinterpret_cast<pthread_barrier_t*>(shared_.data()); }

  int pes_;
  Mapping shared_;
};

class BoardBootstrap final : public Bootstrap {
 public:
  BoardBootstrap(Board& board, int pe) : board_(board), pe_(pe) {}

  int rank() const override { return pe_; }
  int size() const override { return board_.pes(); }
  void merge(std::span<std::byte> bytes) override {
    bytes_merged_ += bytes.size();
    board_.merge(pe_, bytes);
  }
  size_t bytes_merged() const { return bytes_merged_; }
  [[noreturn]] void abort(int status) override { _exit(status); }

 private:
  Board& board_;
  int pe_;
  size_t bytes_merged_ = 0;
};

}  // namespace transom::test
