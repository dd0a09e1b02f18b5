// Part of shmemx.hpp: owners of teams, contexts and requests. Each can be moved but not copied, and
// is empty when it is default-constructed or moved from.
#pragma once

#include <concepts>
#include <memory>
#include <stdexcept>
#include <utility>

#include "failure.hpp"

namespace shmemx {

class team {
 public:
  team() = default;
  team(team&&) noexcept = default;
  team& operator=(team&&) noexcept = default;

  // Takes over a team that a C call has made.
  explicit team(shmem_team_t made) : handle_(made, destroyer()) {}

  // Collective over `parent`. It is empty on the PEs that are left out.
  [[nodiscard]] static TRANSOM_INLINE team split_strided(shmem_team_t parent, int start, int stride,
                                                         int size, detail::site where = {}) {
    shmem_team_t made = SHMEM_TEAM_INVALID;
    const int status = shmem_team_split_strided(parent, start, stride, size, nullptr, 0, &made);
    check_split(parent, status, where,
                "shmemx::team::split_strided: start, stride and size do not fit the parent team, "
                "or a PE has too many teams; check them, or destroy some teams");
    return team(made);
  }

  // Collective over `parent`. Returns this PE's row and its column.
  [[nodiscard]] static TRANSOM_INLINE std::pair<team, team> split_2d(shmem_team_t parent,
                                                                     int xrange,
                                                                     detail::site where = {}) {
    shmem_team_t row = SHMEM_TEAM_INVALID, column = SHMEM_TEAM_INVALID;
    const int status = shmem_team_split_2d(parent, xrange, nullptr, 0, &row, nullptr, 0, &column);
    check_split(parent, status, where,
                "shmemx::team::split_2d: xrange is below 1, or a PE has too many teams; check it, "
                "or destroy some teams");
    return {team(row), team(column)};
  }

  operator shmem_team_t() const& noexcept { return handle_.get(); }
  operator shmem_team_t() const&& = delete;  // the handle would outlive its team

  // Both are -1 if it is empty.
  TRANSOM_INLINE int my_pe() const { return shmem_team_my_pe(*this); }
  TRANSOM_INLINE int n_pes() const { return shmem_team_n_pes(*this); }

  // What a context or a queue holds of its team. shmem_team_destroy would destroy those too, so an
  // owned team lasts until the last of them is gone.
  class reference {
   public:
    reference() = default;
    reference(const team& owner) noexcept : handle_(owner.handle_) {}
    reference(shmem_team_t unowned) noexcept : handle_(std::shared_ptr<void>(), unowned) {}

    shmem_team_t get() const noexcept { return handle_.get(); }

   private:
    std::shared_ptr<transom_team> handle_;
  };

 private:
  struct destroyer : detail::generation {
    void operator()(shmem_team_t handle) const noexcept {
      if (is_current() && !transom_is_exiting()) shmem_team_destroy(handle);
    }
  };

  static void check_split(shmem_team_t parent, int status, detail::site where, const char* cause) {
    if (status == 0 || parent == SHMEM_TEAM_INVALID) return;
    if (status == SHMEMX_ERR_PE_FAILED) {
      cause = "shmemx::team: a member of the parent team has failed; split a team that is whole";
    }
    detail::raise(std::runtime_error(cause), where);
  }

  std::shared_ptr<transom_team> handle_;
};

class context {
 public:
  context() = default;

  // It is empty if the team is.
  TRANSOM_INLINE explicit context(team::reference members, long options = 0,
                                  detail::site where = {})
      : team_(std::move(members)) {
    if (team_.get() == SHMEM_TEAM_INVALID) return;
    if (shmem_team_create_ctx(team_.get(), options, &handle_) == 0) return;
    detail::raise(std::runtime_error("shmemx::context: this PE has no room for another context; "
                                     "destroy some, or set SHMEM_DEBUG=1 to learn what it lacks"),
                  where);
  }

  explicit context(std::integral auto options) = delete;  // the team comes first

  context(context&& other) noexcept
      : team_(std::move(other.team_)),
        handle_(std::exchange(other.handle_, nullptr)),
        made_in_(other.made_in_) {}

  TRANSOM_INLINE context& operator=(context other) noexcept {
    std::swap(team_, other.team_);
    std::swap(made_in_, other.made_in_);
    std::swap(handle_, other.handle_);
    return *this;
  }

  // Completes its operations.
  TRANSOM_INLINE ~context() {
    if (handle_ != SHMEM_CTX_INVALID && made_in_.is_current()) shmem_ctx_destroy(handle_);
  }

  operator shmem_ctx_t() const& noexcept { return handle_; }
  operator shmem_ctx_t() const&& = delete;  // the handle would outlive its context

 private:
  team::reference team_;
  shmem_ctx_t handle_ = SHMEM_CTX_INVALID;
  detail::generation made_in_;
};

// Whatever ends or replaces a pending request waits for it first, since its arrays are in use.
class request {
 public:
  request() = default;

  request(request&& other) noexcept
      : handle_(std::exchange(other.handle_, nullptr)), status_(std::exchange(other.status_, 0)) {}

  TRANSOM_INLINE request& operator=(request other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(status_, other.status_);
    return *this;
  }

  // It needs no generation, since shmem_finalize refuses to leave a request pending.
  TRANSOM_INLINE ~request() {
    if (handle_ != SHMEMX_REQ_INVALID && shmemx_query_generation() != 0 && !transom_is_exiting())
      wait();
  }

  // The last argument of a nonblocking collective.
  TRANSOM_INLINE shmemx_req_h* out() {
    wait();
    status_ = 0;
    return &handle_;
  }

  // Returns 0, or SHMEMX_ERR_PE_FAILED; also if the collective was complete before.
  TRANSOM_INLINE int wait() {
    if (handle_ != SHMEMX_REQ_INVALID) status_ = shmemx_req_wait(&handle_);
    return status_;
  }

  // Whether wait() would return at once.
  [[nodiscard]] TRANSOM_INLINE bool test() {
    if (handle_ != SHMEMX_REQ_INVALID) status_ = shmemx_req_test(&handle_);
    return handle_ == SHMEMX_REQ_INVALID;
  }

 private:
  shmemx_req_h handle_ = SHMEMX_REQ_INVALID;
  int status_ = 0;
};

}  // namespace shmemx
