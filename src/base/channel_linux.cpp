#include <array>

#include "base/channel.hpp"
#include "base/error.hpp"
#include "base/message.hpp"

namespace cordon {

std::pair<Fd, Fd> make_channel() {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a channel");
  return {Fd(ends[0]), Fd(ends[1])};
}

ssize_t receive_with_descriptors(int channel, msghdr& header) {
  return recvmsg(channel, &header, MSG_CMSG_CLOEXEC);
}

}  // namespace cordon
