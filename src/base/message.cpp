#include "base/message.hpp"

#include <array>
#include <cstring>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/platform.hpp"

namespace cordon {
namespace {

constexpr size_t kMostDescriptors = 16;
constexpr size_t kLargestInline = 4000;

struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(kMostDescriptors * sizeof(int))> bytes{};
};

}  // namespace

bool send_message(int channel, std::string_view bytes, std::span<const int> descriptors) {
  if (descriptors.size() > kMostDescriptors) throw SystemError("send descriptors", EMSGSIZE);
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1};
  Control control;
  if (!descriptors.empty()) {
    header.msg_control = control.bytes.data();
    header.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  if (retry([&] { return sendmsg(channel, &header, MSG_NOSIGNAL); }) >= 0) return true;
  if (errno != EPIPE && errno != ECONNRESET) throw_errno("send a message");
  return false;
}

Message receive_message(int channel, size_t largest) {
  Message message{std::string(largest, '\0')};
  iovec data{message.bytes.data(), largest};
  Control control;
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.bytes.data(),
                .msg_controllen = sizeof control.bytes};
  const auto receive = [&] { return receive_with_descriptors(channel, header); };
  ssize_t got = retry(receive);
  // A peer that left something unread gives this once, ahead of what it sent.
  if (got < 0 && errno == ECONNRESET) got = retry(receive);
  message.bytes.resize(check(got, "receive a message"));
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&header); rights && rights->cmsg_type == SCM_RIGHTS) {
    std::vector<int> numbers((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(rights), numbers.size() * sizeof(int));
    for (const int number : numbers) message.descriptors.emplace_back(number);
  }
  if ((header.msg_flags & MSG_TRUNC) != 0) throw SystemError("receive a message", EMSGSIZE);
  // No more are ever sent than fit, so this process had no room for them.
  if ((header.msg_flags & MSG_CTRUNC) != 0) throw SystemError("receive descriptors", EMFILE);
  return message;
}

// The first byte says whether the rest follows, or is in the last descriptor.
bool send_large(int channel, std::string_view bytes, std::vector<int> descriptors) {
  if (bytes.size() < kLargestInline) return send_message(channel, concat("=", bytes), descriptors);
  const Fd file = memory_file(bytes);
  descriptors.push_back(file.get());
  return send_message(channel, "<", descriptors);
}

Message receive_large(int channel) {
  Message message = receive_message(channel, kLargestInline);
  if (message.bytes == "<" && !message.descriptors.empty()) {
    message.bytes = read_all(message.descriptors.back().get(), SIZE_MAX);
    message.descriptors.pop_back();
  } else {
    message.bytes.erase(0, 1);
  }
  return message;
}

bool send_words(int channel, const Strings& words) {
  std::string bytes = "=";
  for (const auto& word : words) bytes.append(word.c_str(), word.size() + 1);
  return send_large(channel, bytes);
}

std::optional<Strings> receive_words(int channel) {
  const std::string bytes = receive_large(channel).bytes;
  if (bytes.empty()) return std::nullopt;
  Strings words;
  for (size_t start = 1; start < bytes.size(); start += words.back().size() + 1) {
    words.emplace_back(&bytes[start]);
  }
  return words;
}

}  // namespace cordon
