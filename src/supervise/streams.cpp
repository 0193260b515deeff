#include "supervise/streams.hpp"

#include <sys/stat.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/platform.hpp"

namespace cordon {
namespace {

struct stat status_of(int fd) {
  struct stat status {};
  check(fstat(fd, &status), "inspect a standard stream");
  return status;
}

bool is_same(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool is_null_device(const struct stat& status) {
  struct stat null {};
  return stat("/dev/null", &null) == 0 && null.st_rdev == status.st_rdev;
}

bool is_terminal(int fd) { return S_ISCHR(status_of(fd).st_mode) && isatty(fd) != 0; }

bool is_stream(int fd) {
  const mode_t mode = status_of(fd).st_mode;
  return S_ISFIFO(mode) || S_ISSOCK(mode);
}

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
    terminal_.emplace(outer, inside_[0] == kPrivateTerminal, !stdio.capture && is_stream(given[1]));
  }
  if (inside_[0] != kPrivateTerminal) set_up_input(given[0]);
  for (const int stream : {1, 2}) {
    if (inside_[stream] != kPrivateTerminal) set_up_output(stream);
  }
}

// The next reader of the caller's stdin goes on from where the command stopped.
Streams::~Streams() {
  const int given = stdio_.descriptors[0];
  int unread = 0;
  if (reopened_stdin_) {
    lseek(given, lseek(reopened_stdin_.get(), 0, SEEK_CUR), SEEK_SET);
  } else if (input_ && ioctl(unread_input_.get(), FIONREAD, &unread) == 0) {
    lseek(given, -(unread + static_cast<off_t>(input_->unwritten())), SEEK_CUR);
  }
}

// `access` is the mode bit that another user needs to open it again, as /dev/stdout does.
bool Streams::passes(int fd, mode_t access) {
  const struct stat status = status_of(fd);
  if (S_ISSOCK(status.st_mode)) return true;
  if (S_ISCHR(status.st_mode)) return is_null_device(status) && !options_.owns_devices;
  if (!S_ISFIFO(status.st_mode) || !is_unnamed_pipe(fd)) return false;
  // An unnamed pipe can be reached only through a process that holds it.
  if (options_.other_user) fchmod(fd, (status.st_mode & 0777) | access);
  return true;
}

void Streams::set_up_input(int fd) {
  if (passes(fd, S_IROTH)) return;
  const struct stat status = status_of(fd);
  if (S_ISDIR(status.st_mode)) throw Refusal("stdin is a folder", "grant the folder with --read");
  const bool readable = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY && lseek(fd, 0, SEEK_CUR) >= 0;
  if (options_.mounts_stdin && readable && S_ISREG(status.st_mode) &&
      (!options_.other_user || (status.st_mode & S_IROTH) != 0)) {
    const std::string path = read_link(concat("/proc/self/fd/", fd)).value_or("");
    struct stat named {};
    if (stat(path.c_str(), &named) == 0 && is_same(status, named) &&
        access(path.c_str(), R_OK) == 0) {
      stdin_file_ = path;
      return;
    }
  }
  Pipe pipe = make_pipe();
  set_pipe_mode(pipe.read.get(), 0444);
  check(fcntl(pipe.write.get(), F_SETFL, O_NONBLOCK), "set up stdin");
  inside_[0] = pipe.read.get();
  unread_input_ = std::move(pipe.read);
  const int to = pipe.write.get();
  input_.emplace(fd, to, std::move(pipe.write));
}

void Streams::set_up_output(int stream) {
  const int fd = stdio_.descriptors[stream];
  const bool watched = stdio_.capture || stdio_.make_filter || is_limited(options_.output);
  if (!watched && passes(fd, S_IWOTH)) return;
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

void Streams::relay_output(Fd from, int stream, int to) {
  const auto transform = [this, stream,
                          filter = stdio_.make_filter ? stdio_.make_filter()
                                                      : nullptr](std::string_view bytes) {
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
  const int source = from.get();
  outputs_.emplace_back(source, stdio_.capture ? -1 : to, std::move(from), transform);
}

void Streams::attach_terminal(Fd master) {
  relay_output(Fd(check(fcntl(master.get(), F_DUPFD_CLOEXEC, 3), "copy a descriptor")), 1,
               terminal_output_);
  terminal_->attach(std::move(master));
}

void Streams::add_interests(std::vector<pollfd>& interests) const {
  interests.push_back(input_ ? input_->interest() : pollfd{-1});
  for (const Pump& pump : outputs_) interests.push_back(pump.interest());
}

void Streams::advance(std::span<const pollfd> ready) {
  if (ready[0].revents != 0) input_->advance();
  auto pump = outputs_.begin();
  for (const pollfd& entry : ready.subspan(1)) {
    if (entry.revents != 0) pump->advance();
    ++pump;
  }
}

bool Streams::drain() {
  bool waiting = false;
  for (Pump& pump : outputs_) {
    pump.finish_reading();
    while (pump.has_work() && pump.unwritten() == 0) pump.advance();
    waiting = waiting || pump.has_work();
  }
  return waiting;
}

int Streams::write_error() const {
  for (const Pump& pump : outputs_) {
    // A reader that left, or a terminal that hung up, is not a loss.
    if (pump.write_error() != 0 && pump.write_error() != EPIPE && !terminal_)
      return pump.write_error();
    if (pump.write_error() == ENOSPC || pump.write_error() == EDQUOT) return pump.write_error();
  }
  return 0;
}

}  // namespace cordon
