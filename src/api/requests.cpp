// The completion of nonblocking collectives.
#include <shmemx.h>

#include "api/arguments.h"
#include "api/boundary.h"

using namespace transom;
using namespace transom::api;

namespace transom::api {
namespace {

int complete_request(const char* call, shmemx_req_h* request,
                     Requests::Outcome (Requests::*complete)(RequestId)) {
  return guarded(call, [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::wait);
    check_not_null("request", static_cast<const void*>(request), "a shmemx_req_h");
    if (*request == SHMEMX_REQ_INVALID) return -1;
    const Requests::Outcome outcome =
        (runtime.requests().*complete)(RequestId{reinterpret_cast<uintptr_t>(*request)});
    if (outcome == Requests::Outcome::pending) return 1;
    runtime.gpus().flush();
    *request = SHMEMX_REQ_INVALID;
    return outcome == Requests::Outcome::complete ? 0 : SHMEMX_ERR_PE_FAILED;
  });
}

}  // namespace
}  // namespace transom::api

int pshmemx_req_test(shmemx_req_h* request) {
  note_caller();
  return complete_request("shmemx_req_test", request, &Requests::test);
}
TRANSOM_ALIAS(shmemx_req_test);

int pshmemx_req_wait(shmemx_req_h* request) {
  note_caller();
  return complete_request("shmemx_req_wait", request, &Requests::wait);
}
TRANSOM_ALIAS(shmemx_req_wait);
