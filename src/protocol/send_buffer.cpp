#include "protocol/send_buffer.h"

#include <algorithm>
#include <array>

namespace transom {

void SendBuffer::copy(std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  copies_.insert(copies_.end(), bytes.begin(), bytes.end());
  if (pieces_.empty() || pieces_.back().data != nullptr) pieces_.push_back({nullptr, 0});
  pieces_.back().size += bytes.size();
  end_ += bytes.size();
}

void SendBuffer::refer(std::span<const std::byte> bytes) {
  pieces_.push_back({bytes.data(), bytes.size()});
  end_ += bytes.size();
}

void SendBuffer::share(std::span<const std::byte> bytes, const BatchBuffer& buffer) {
  // A send of one piece is a little quicker than one of several.
  constexpr size_t worth_copying = 2 * KiB;
  if (bytes.size() <= worth_copying || buffer.over_budget) return copy(bytes);
  refer(bytes);
  pieces_.back().buffer = buffer.bytes;
  shared_ += bytes.size();
}

void SendBuffer::append(const SendBuffer& other) {
  const std::byte* next_copy = other.copies_.data();
  for (const Piece& piece : other.pieces_) {
    if (piece.data == nullptr) {
      copy({std::exchange(next_copy, next_copy + piece.size), piece.size});
    } else {
      end_ += pieces_.emplace_back(piece).size;
    }
  }
  shared_ += other.shared_;
}

void SendBuffer::discard() {
  for (Piece& piece : pieces_) piece.buffer.reset();
}

void SendBuffer::flush(Connection& connection) {
  while (!empty()) {
    std::array<iovec, 32> parts;
    const size_t count = std::min(parts.size(), pieces_.size());
    const std::byte* next_copy = copies_.data() + copies_sent_;
    size_t offered = 0;
    for (size_t i = 0; i < count; ++i) {
      const Piece& piece = pieces_[i];
      parts[i] = {const_cast<std::byte*>(piece.data != nullptr ? piece.data : next_copy),
                  piece.size};
      if (piece.data == nullptr) next_copy += piece.size;
      offered += piece.size;
    }
    const size_t taken = connection.send({parts.data(), count});
    consume(taken);
    if (taken < offered) return;
  }
}

void SendBuffer::consume(size_t size) {
  sent_ += size;
  while (size > 0) {
    Piece& piece = pieces_.front();
    const size_t count = std::min(size, piece.size);
    if (piece.data == nullptr) {
      copies_sent_ += count;
    } else {
      piece.data += count;
    }
    if (piece.buffer) shared_ -= count;
    size -= count;
    piece.size -= count;
    if (piece.size == 0) pieces_.pop_front();
  }
  constexpr size_t most_kept = 16 * KiB;
  if (empty() && copies_.capacity() > most_kept) {
    copies_ = std::vector<std::byte>();
    copies_sent_ = 0;
  } else if (2 * copies_sent_ >= copies_.size()) {
    copies_.erase(copies_.begin(), copies_.begin() + static_cast<ptrdiff_t>(copies_sent_));
    copies_sent_ = 0;
  }
}

}  // namespace transom
