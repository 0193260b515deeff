#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fd.hpp"

// Whole messages, with descriptors, between Cordon's own processes.
namespace cordon {

std::pair<Fd, Fd> make_channel();

// False if the other end is gone.
bool send_message(int channel, std::string_view bytes, std::span<const int> descriptors = {});

struct Message {
  std::string bytes;  // empty once the other end is gone
  std::vector<Fd> descriptors;
};
Message receive_message(int channel, size_t largest = 256);

}  // namespace cordon
