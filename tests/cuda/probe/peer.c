/* A second process for a part, and messages between the two. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe.h"

union rights {
  struct cmsghdr header;
  char bytes[CMSG_SPACE(sizeof(int))];
};

bool is_peer;

struct peer start_peer(void (*run)(int socket)) {
  int ends[2];
  const pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0 ? fork_child() : -1;
  if (child < 0) fail("cannot start a second process: %s", strerror(errno));
  is_peer = child == 0;
  close(ends[is_peer ? 0 : 1]);
  if (!is_peer) return (struct peer){child, ends[0]};
  run(ends[1]);
  _exit(0);
}

/* A part that ends early has given its own reason. */
static _Noreturn void lose_partner(void) {
  if (is_peer) _exit(0);
  fail("the second process ended early");
}

void end_peer(struct peer peer) {
  kill(peer.pid, SIGKILL);
  waitpid(peer.pid, NULL, 0);
}

void tell(int socket, int descriptor) {
  char byte = 0;
  struct iovec data = {&byte, 1};
  union rights rights = {.bytes = {0}};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
  if (descriptor >= 0) {
    rights.header.cmsg_len = CMSG_LEN(sizeof(int));
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    memcpy(rights.bytes + CMSG_LEN(0), &descriptor, sizeof(int));
    message.msg_control = &rights;
    message.msg_controllen = sizeof rights;
  }
  if (sendmsg(socket, &message, MSG_NOSIGNAL) != 1) lose_partner();
}

int hear(int socket) {
  char byte = 0;
  struct iovec data = {&byte, 1};
  union rights rights;
  struct msghdr message = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
  if (recvmsg(socket, &message, 0) != 1) lose_partner();
  int descriptor = -1;
  if (message.msg_controllen > 0) memcpy(&descriptor, rights.bytes + CMSG_LEN(0), sizeof(int));
  return descriptor;
}
