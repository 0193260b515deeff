#include <fcntl.h>

#include <cstring>

#include "base/channel.hpp"
#include "base/message.hpp"
#include "base/platform.hpp"

namespace cordon {

// A stream keeps no boundaries, so a second message has to wait for the answer to the first.
std::pair<Fd, Fd> make_channel() { return make_socket_pair(); }

ssize_t receive_with_descriptors(int channel, msghdr& header) {
  const ssize_t got = recvmsg(channel, &header, 0);
  const cmsghdr* rights = got < 0 ? nullptr : CMSG_FIRSTHDR(&header);
  for (size_t at = 0; rights && CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(rights) + at, sizeof number);
    fcntl(number, F_SETFD, FD_CLOEXEC);
  }
  return got;
}

}  // namespace cordon
