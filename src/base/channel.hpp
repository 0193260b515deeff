#pragma once

#include <sys/socket.h>

// What messages need that POSIX leaves to each system. channel_linux.cpp and channel_macos.cpp
// define this, and make_channel().
namespace cordon {

// recvmsg, with every descriptor that it brings set to close on exec.
ssize_t receive_with_descriptors(int channel, msghdr& header);

}  // namespace cordon
