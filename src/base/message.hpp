#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fd.hpp"
#include "base/poller.hpp"
#include "base/text.hpp"

// Whole messages, with descriptors, between Cordon's own processes.
namespace cordon {

std::pair<Fd, Fd> make_channel();

// Returns false if the other end is gone.
bool send_message(int channel, std::string_view bytes, std::span<const int> descriptors = {});

struct Message {
  std::string bytes;  // empty once the other end is gone
  std::vector<Fd> descriptors;
};
Message receive_message(int channel, size_t largest = 256);

// These carry one message of any size but 0.
bool send_large(int channel, std::string_view bytes, std::vector<int> descriptors = {});
Message receive_large(int channel);

// These carry strings of any size as one message. The strings hold no NUL.
bool send_words(int channel, const Strings& words);
std::optional<Strings> receive_words(int channel);

}  // namespace cordon
