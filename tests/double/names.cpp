// Words for the enumerations.
#include <array>

#include "double/double.h"

const char* verbs_double::name_of(Call call) {
  static constexpr std::array names{
      "get_device_list", "open_device", "query_device", "query_port",          "query_gid",
      "alloc_pd",        "reg_mr",      "alloc_mw",     "create_comp_channel", "create_cq",
      "create_srq",      "create_qp",   "modify_qp",    "req_notify_cq",       "post_recv",
      "post_send",       "work_request"};
  static_assert(names.size() == call_kinds);
  return names.at(static_cast<size_t>(call));
}

const char* ibv_wc_status_str(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_SUCCESS: return "success";
    case IBV_WC_LOC_LEN_ERR: return "local length error";
    case IBV_WC_LOC_QP_OP_ERR: return "local queue pair error";
    case IBV_WC_LOC_PROT_ERR: return "local protection error";
    case IBV_WC_WR_FLUSH_ERR: return "flushed";
    case IBV_WC_MW_BIND_ERR: return "window bind error";
    case IBV_WC_REM_INV_REQ_ERR: return "remote invalid request error";
    case IBV_WC_REM_ACCESS_ERR: return "remote access error";
    case IBV_WC_REM_OP_ERR: return "remote operation error";
    case IBV_WC_RETRY_EXC_ERR: return "out of retries";
    case IBV_WC_RNR_RETRY_EXC_ERR: return "out of retries for a receiver that is not ready";
    default: return "general error";
  }
}

const char* ibv_event_type_str(ibv_event_type event) {
  switch (event) {
    case IBV_EVENT_CQ_ERR: return "completion queue error";
    case IBV_EVENT_QP_FATAL: return "queue pair failure";
    case IBV_EVENT_QP_REQ_ERR: return "invalid request from a peer";
    case IBV_EVENT_QP_ACCESS_ERR: return "access violation by a peer";
    case IBV_EVENT_QP_LAST_WQE_REACHED: return "last receive reached";
    case IBV_EVENT_DEVICE_FATAL: return "device failure";
    default: return "other event";
  }
}

const char* ibv_port_state_str(ibv_port_state state) {
  switch (state) {
    case IBV_PORT_DOWN: return "down";
    case IBV_PORT_INIT: return "init";
    case IBV_PORT_ARMED: return "armed";
    case IBV_PORT_ACTIVE: return "active";
    default: return "unknown";
  }
}
