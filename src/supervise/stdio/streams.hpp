#pragma once

#include <array>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/poller.hpp"
#include "policy/policy.hpp"
#include "supervise/stdio/pipes.hpp"
#include "supervise/stdio/pump.hpp"
#include "supervise/stdio/terminal.hpp"

namespace cordon {

// Where the command's input comes from and its output goes.
struct Stdio {
  std::array<int, 3> descriptors{0, 1, 2};
  // Pipes that were made for this run alone, so that the command can harm nobody through them.
  std::array<bool, 3> disposable{};
  bool shares_input = false;  // a pipe on stdin is passed as it is
  // If set, it gets the output (stream 1 or 2) instead of the descriptors.
  std::function<void(int stream, std::string_view bytes)> capture;
  // If set, it makes a filter that one stream of output passes through first.
  std::function<Pump::Transform()> make_filter;
};

// Gives the command descriptors that carry no more access than the caller's were opened with.
// Sockets pass as they are. Files and pipes go through a pipe of the run's own or a read-only
// mount, because a descriptor can be opened again through /proc, or have its file's mode changed.
class Streams {
 public:
  struct Options {
    Limit output;
    bool other_user = false;    // the command's uid on the host is not the caller's
    bool owns_devices = false;  // its uid on the host is 0
    bool has_terminal = true;   // it can have a private one
    bool mounts_stdin = true;   // it can open a file again, read-only
    bool is_outlived = false;   // processes that it starts may go on using the streams
  };
  Streams(const Stdio& stdio, const Options& options);
  ~Streams();

  // These are for the launch.
  const std::array<int, 3>& inside() const { return inside_; }
  const std::string& stdin_file() const { return stdin_file_; }
  Terminal* terminal() { return terminal_ ? &*terminal_ : nullptr; }
  void close_inside_ends() { inside_ends_.clear(); }
  void attach_terminal(Fd master);
  void attach_stdin(Fd reopened) { reopened_stdin_ = std::move(reopened); }

  void watch(Poller& poller, bool with_input);
  // Call it after the command has ended. It returns true while output is still on its way.
  bool drain();
  // With `is_outlived`, drain() leaves these open: the read ends that others may still write to.
  const std::vector<Fd>& left_open() const { return left_open_; }

  // Takes from the caller's stdin all that the command has read of it.
  void settle_input() const {
    if (input_) input_->settle();
  }

  bool input_is_torn() const { return input_ && input_->is_torn(); }
  bool over_limit() const { return over_limit_; }
  // Returns the errno by which output was lost, or 0.
  int write_error() const;

 private:
  void set_up_input(int fd);
  void set_up_output(int stream);
  bool passes(int stream) const;
  bool watches_output() const;
  bool mount_input(int fd);
  Pump::Transform output_transform(int stream);
  void relay_output(Fd from, int stream, int to);

  const Stdio stdio_;
  Options options_;
  std::array<int, 3> inside_;
  std::vector<Fd> inside_ends_, left_open_;
  std::string stdin_file_;
  Fd reopened_stdin_;
  std::unique_ptr<Input> input_;
  std::list<Pump> outputs_;
  std::optional<Terminal> terminal_;
  int terminal_output_ = -1;
  uint64_t output_bytes_ = 0;
  bool over_limit_ = false;
};

}  // namespace cordon
