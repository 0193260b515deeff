#include "supervise/stdio/streams.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/platform.hpp"
#include "supervise/stdio/terminal_filter.hpp"

namespace cordon {
namespace {

bool is_same(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool is_null_device(const struct stat& status) {
  struct stat null {};
  return stat("/dev/null", &null) == 0 && null.st_rdev == status.st_rdev;
}

bool is_terminal(int fd) { return S_ISCHR(status_of(fd).st_mode) && isatty(fd) != 0; }

// Reads ahead, and seeks back at the end over what the command left.
class FileInput : public Input {
 public:
  FileInput(int given, Pipe inner)
      : given_(given),
        start_(lseek(given, 0, SEEK_CUR)),
        unread_(std::move(inner.read)),
        to_(inner.write.get()),
        pump_(given, to_, std::move(inner.write)) {
    check(fcntl(to_, F_SETFL, O_NONBLOCK), "set up stdin");
  }
  ~FileInput() override {
    // The command can add to its own pipe, but cannot have the caller read anything twice.
    const auto left = static_cast<off_t>(bytes_in_pipe(unread_.get()) + pump_.unwritten());
    if (left > 0) lseek(given_, std::max(start_, lseek(given_, 0, SEEK_CUR) - left), SEEK_SET);
  }

  pollfd interest() const override { return pump_.interest(); }
  void advance() override { pump_.advance(); }

 private:
  const int given_;
  const off_t start_;
  const Fd unread_;
  const int to_;
  Pump pump_;
};

}  // namespace

Streams::Streams(const Stdio& stdio, const Options& options)
    : stdio_(stdio), options_(options), inside_(stdio.descriptors) {
  const auto& given = stdio.descriptors;
  int outer = -1;
  for (int stream = 0; stream < (stdio.capture ? 1 : 3); ++stream) {
    if (!options.has_terminal || !is_terminal(given[stream])) continue;
    if (outer < 0) outer = given[stream];
    if (status_of(outer).st_rdev != status_of(given[stream]).st_rdev) continue;
    inside_[stream] = kPrivateTerminal;
    if (stream > 0 || (fcntl(outer, F_GETFL) & O_ACCMODE) == O_RDWR)
      terminal_output_ = given[stream];
  }
  if (outer >= 0) {
    const mode_t output = stdio.capture ? 0 : status_of(given[1]).st_mode;
    terminal_.emplace(outer, inside_[0] == kPrivateTerminal, S_ISFIFO(output) || S_ISSOCK(output));
  }
  if (inside_[0] != kPrivateTerminal) set_up_input(given[0]);
  for (const int stream : {1, 2}) {
    if (inside_[stream] != kPrivateTerminal) set_up_output(stream);
  }
}

// The next reader of the caller's stdin goes on from where the command stopped.
Streams::~Streams() {
  if (reopened_stdin_) {
    lseek(stdio_.descriptors[0], lseek(reopened_stdin_.get(), 0, SEEK_CUR), SEEK_SET);
  }
}

bool Streams::passes(int stream) const {
  const int fd = stdio_.descriptors[stream];
  if (stdio_.disposable[stream] && !options_.is_outlived) {
    set_pipe_mode(fd, stream == 0 ? 0444 : 0222);
    return true;
  }
  const struct stat status = status_of(fd);
  if (options_.is_outlived && !S_ISCHR(status.st_mode)) return false;
  if (S_ISSOCK(status.st_mode)) return true;
  if (S_ISFIFO(status.st_mode) && stream == 0 && stdio_.shares_input) return true;
  if (S_ISCHR(status.st_mode)) return is_null_device(status) && !options_.owns_devices;
  return S_ISFIFO(status.st_mode) && !pipes_can_be_reopened() && is_unnamed_pipe(fd);
}

bool Streams::mount_input(int fd) {
  const struct stat status = status_of(fd);
  if (!options_.mounts_stdin || !S_ISREG(status.st_mode) ||
      (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY || lseek(fd, 0, SEEK_CUR) < 0 ||
      (options_.other_user && (status.st_mode & S_IROTH) == 0)) {
    return false;
  }
  const std::string path = read_link(concat("/proc/self/fd/", fd)).value_or("");
  struct stat named {};
  if (stat(path.c_str(), &named) < 0 || !is_same(status, named) || access(path.c_str(), R_OK) < 0) {
    return false;
  }
  stdin_file_ = path;
  return true;
}

void Streams::set_up_input(int fd) {
  if (passes(0) || mount_input(fd)) return;
  const mode_t mode = status_of(fd).st_mode;
  if (S_ISDIR(mode)) throw Refusal("stdin is a folder", "grant the folder with --read");
  Pipe pipe = make_pipe();
  set_pipe_mode(pipe.read.get(), 0444);  // for /dev/stdin, whoever the command is
  inside_[0] = pipe.read.get();
  input_ = S_ISFIFO(mode) && pipes_can_be_reopened()
               ? lend_pipe(fd, std::move(pipe))
               : std::make_unique<FileInput>(fd, std::move(pipe));
}

void Streams::set_up_output(int stream) {
  const int fd = stdio_.descriptors[stream];
  if (!watches_output() && passes(stream)) return;
  // One pipe keeps the order of two streams that go to one place.
  if (stream == 2 && !stdio_.capture && is_same(status_of(fd), status_of(stdio_.descriptors[1]))) {
    inside_[2] = inside_[1];
    return;
  }
  Pipe pipe = make_pipe();
  set_pipe_mode(pipe.write.get(), 0222);
  check(fcntl(pipe.read.get(), F_SETFL, O_NONBLOCK), "set up the output");
  inside_[stream] = pipe.write.get();
  inside_ends_.push_back(std::move(pipe.write));
  relay_output(std::move(pipe.read), stream, fd);
}

bool Streams::watches_output() const {
  return stdio_.capture || stdio_.make_filter || is_limited(options_.output);
}

Pump::Transform Streams::output_transform(int stream) {
  if (!watches_output()) return {};
  return [this, stream,
          filter = stdio_.make_filter ? stdio_.make_filter() : nullptr](std::string_view bytes) {
    if (is_limited(options_.output) && bytes.size() > *options_.output - output_bytes_) {
      over_limit_ = true;
      bytes = bytes.substr(0, *options_.output - output_bytes_);
      if (bytes.empty()) return std::string();  // a filter would take nothing for the end
    }
    output_bytes_ += bytes.size();
    std::string shown = filter ? filter(bytes) : std::string(bytes);
    if (stdio_.capture && !shown.empty()) stdio_.capture(stream, shown);
    return shown;
  };
}

void Streams::relay_output(Fd from, int stream, int to) {
  const int source = from.get();
  if (stdio_.capture) to = -1;
  Pump::Transform transform = output_transform(stream);
  if (to >= 0 && is_terminal(to)) {
    // The terminal's filter comes last, so that it judges the very bytes that are written.
    transform = [first = std::move(transform), filter = filter_for_own_terminal()](
                    auto bytes) mutable { return first ? filter(first(bytes)) : filter(bytes); };
  }
  outputs_.emplace_back(source, to, std::move(from), std::move(transform));
}

void Streams::attach_terminal(Fd master) {
  relay_output(Fd(check(fcntl(master.get(), F_DUPFD_CLOEXEC, 3), "copy a descriptor")), 1,
               terminal_output_);
  terminal_->attach(std::move(master));
}

void Streams::watch(Poller& poller, bool with_input) {
  if (input_ && with_input) poller.watch(input_->interest(), [&](short) { input_->advance(); });
  for (Pump& pump : outputs_) {
    poller.watch(pump.interest(), [&](short) { pump.advance(); });
    poller.watch(pump.reader_alarm(), [&](short) { pump.abandon(); });
  }
}

bool Streams::drain() {
  bool waiting = false;
  for (Pump& pump : outputs_) {
    if (options_.is_outlived) {
      if (Fd source = pump.stop_after_what_is_there()) left_open_.push_back(std::move(source));
    }
    pump.finish_reading();
    while (pump.has_work() && !pump.awaits_room()) pump.advance();
    waiting = waiting || pump.has_work();
  }
  return waiting;
}

int Streams::write_error() const {
  for (const Pump& pump : outputs_) {
    // A reader that left, or a terminal that hung up, is not a loss.
    const int error = pump.write_error();
    const bool hung_up = pump.destination() == terminal_output_;
    if (error != 0 && error != EPIPE && error != ECONNRESET && !hung_up) return error;
  }
  return 0;
}

}  // namespace cordon
