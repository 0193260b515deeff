#include <fcntl.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "bwrap/request.hpp"
#include "fuzz.hpp"

namespace {

using namespace cordon;

constexpr int kFile = 100;

// The parser reads and closes descriptors, so a word that names one of the fuzzer's names kFile.
Strings words_of(std::string_view text) {
  Strings words;
  for (size_t at = 0; at < text.size();) {
    std::string word(text.substr(at, text.find('\0', at) - at));
    at += word.size() + 1;
    char* end = nullptr;
    const int64_t number = std::strtoll(word.c_str(), &end, 10);
    const bool is_small_number = !word.empty() && *end == '\0' && number >= 0 && number < kFile;
    const bool is_open = is_small_number && fcntl(static_cast<int>(number), F_GETFD) >= 0;
    words.push_back(is_open ? concat(kFile) : word);
  }
  return words;
}

}  // namespace

// The input is a command line, then a newline, then what --args or --seccomp reads. NUL ends a
// word.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text = as_text(data, size);
  const size_t newline = std::min(text.find('\n'), size);
  std::string content;
  for (const auto& word : words_of(text.substr(std::min(newline + 1, size))))
    content += word + '\0';
  if (!content.empty() && text.back() != '\0') content.pop_back();
  must_hold(dup2(memory_file(content).get(), kFile) == kFile);

  Strings words = words_of(text.substr(0, newline));
  words.insert(words.begin(), "bwrap");
  bwrap::Request request;
  try {
    bwrap::parse({c_strings(words).data(), words.size()}, request);
    // Nothing in a file can add to the command, and nothing that is accepted lacks one.
    must_hold(!request.command.empty() && request.command.size() < words.size());
    must_hold(std::equal(request.command.rbegin(), request.command.rend(), words.rbegin()));
    for (const auto& operation : request.operations) must_hold(operation.mode <= 07777);
  } catch (const bwrap::Printout& printout) {
    must_hold(printout.text.ends_with('\n'));
  } catch (const std::runtime_error& error) {
    must_hold(!message_of(error).empty());
  }
  return 0;
}
