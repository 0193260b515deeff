#include "workspace/git/output.hpp"

#include <array>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/poller.hpp"
#include "workspace/interruption.hpp"

namespace cordon {
namespace {

// A FIFO in place of any file that git reads would stop it for good.
constexpr int kGitPatienceMs = 120'000;
constexpr int kSignalCheckMs = 50;

}  // namespace

GitOutput::GitOutput(HostCommand command, std::string name, bool is_untrusted)
    : name_(std::move(name)), is_untrusted_(is_untrusted), errors_(memory_file()) {
  Pipe pipe = make_pipe();
  command.descriptors.insert({{1, pipe.write.get()}, {2, errors_.get()}});
  child_ = spawn(command);
  output_ = std::move(pipe.read);
}

void GitOutput::await_output() const {
  for (int silent_ms = 0; !is_untrusted_ || silent_ms < kGitPatienceMs;
       silent_ms += kSignalCheckMs) {
    const bool is_ready = readable_within(output_.get(), kSignalCheckMs);
    stop_if_asked();
    if (is_ready) return;
  }
  throw Refusal(concat("git ", name_, " has been silent for two minutes"),
                "see whether a FIFO has taken the place of one of git's files");
}

bool GitOutput::read_more() {
  if (!output_) return false;
  await_output();
  std::array<char, 65536> piece;
  const size_t got = check(retry([&] { return read(output_.get(), piece.data(), piece.size()); }),
                           "read from git");
  buffer_.erase(0, std::exchange(taken_, 0)).append(piece.data(), got);
  if (got > 0) return true;
  output_.reset();
  const int status = child_.wait_for_exit_code();
  if (status == 0) return false;
  check(lseek(errors_.get(), 0, SEEK_SET), "read from git");
  throw GitFailed(concat("git ", name_, " ended with status ", status, ": ",
                         quote(trim(read_all(errors_.get())))),
                  is_untrusted_ ? "see what git status and git fsck say of the repository"
                                : "cordon apply does without git");
}

std::string_view GitOutput::take(size_t bytes) {
  while (held() < bytes && read_more()) {
  }
  const std::string_view piece = std::string_view(buffer_).substr(taken_, bytes);
  taken_ += piece.size();
  return piece;
}

std::string_view GitOutput::take_until(char terminator) {
  for (size_t searched = 0;;) {
    const size_t end = buffer_.find(terminator, taken_ + searched);
    if (end != std::string::npos) return take(end - taken_ + 1);
    searched = held();
    if (!read_more()) return take(held());
  }
}

}  // namespace cordon
