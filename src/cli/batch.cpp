#include <list>
#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/platform.hpp"
#include "base/poller.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/lines.hpp"
#include "runner/pool/exchange.hpp"
#include "runner/pool/pool.hpp"
#include "secrets/secrets.hpp"
#include "supervise/signals.hpp"
#include "supervise/stdio/pump.hpp"

namespace cordon::cli {
namespace {

constexpr std::string_view kBatchHelp = R"(Usage: cordon batch [OPTIONS]

Runs many commands, each in a fresh sandbox that is already built. Reads one request a line, such as
{"id": 1, "command": ["make", "test"]}, and writes one reply a line, in order of completion.

  --jobs N                  how many run at a time; default: the number of CPUs
)";

constexpr size_t kMostWarm = 16;
// Requests are read this far ahead of a free job, so that a cancel can overtake them.
constexpr size_t kMostQueued = 1024;
constexpr size_t kMostUnsent = size_t{32} << 10;

// For a list of requests, or one that is spread over lines, the parser's own advice would mislead.
JsonInput parse_line(std::string_view line, size_t number) try {
  JsonInput input = JsonInput::parse(line, concat("line ", number));
  if (!input.is_object()) input.refuse("a request is an object", "");
  return input;
} catch (const Refusal& refusal) {
  const bool is_too_long = line.size() > kLargestInput;
  if (is_too_long || (trim(line).starts_with('{') && trim(line).ends_with('}'))) throw;
  throw Refusal(refusal.what(), "write one whole object a line, with no list or commas around it");
}

class Batch {
 public:
  Batch(RunRequest base, size_t jobs)
      : jobs_(jobs),
        secrets_(base.policy, current_caller()),
        pool_(std::move(base), std::min(jobs + 1, kMostWarm)) {}

  int run() {
    for (;;) {
      take_lines();
      if (queue_.empty() && (lines_.at_end() || stopped_by_ != 0)) {
        pool_.wind_down();
        if (running_.empty()) break;
      }
      pool_.maintain();
      wait_once();
    }
    return stopped_by_ == 0 ? 0 : 128 + stopped_by_;
  }

 private:
  struct Queued {
    Request request;
    size_t bytes;
  };

  bool wants_lines() const {
    return stopped_by_ == 0 && queue_.size() < kMostQueued && queued_bytes_ < kLargestInput;
  }

  void take_lines() {
    start_queued();
    while (wants_lines()) {
      const auto line = lines_.next();
      if (!line) break;
      take_line(*line);
      start_queued();
    }
  }

  void take_line(std::string_view line) {
    if (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
    if (line.size() <= kLargestInput && (trim(line).empty() || trim(line).starts_with("//")))
      return;
    Request request;
    try {
      const JsonInput input = parse_line(line, lines_.number());
      if (const auto id = input.find("cancel")) {
        input.allow_keys({"cancel"});
        return cancel(exact_json_text(id->value()));
      }
      read_request(input, request);
    } catch (const Refusal& refusal) {
      request.bad_line = lines_.number();
      if (request.id == "null") request.id = find_id(line);
      return answer_unstarted(request, outcome_of(refusal));
    }
    const size_t bytes = footprint(request);
    queued_bytes_ += bytes;
    queue_.push_back({std::move(request), bytes});
  }

  // The command is left out: only a worker finds out which secrets the request's policy adds.
  void answer_unstarted(const Request& request, Outcome outcome) {
    Receipt receipt{.outcome = std::move(outcome)};
    secrets_.scrub(receipt);
    write_reply(request, result_of(receipt), {}, sink_);
    end_line();
  }

  // To cancel a request that has been answered is no mistake: the reply was on its way.
  void cancel(const std::string& id) {
    for (const Exchange& exchange : running_) {
      if (exchange.request().id == id) exchange.cancel();
    }
    queue_.remove_if([&](const Queued& queued) {
      if (queued.request.id != id) return false;
      answer_unstarted(queued.request, Cancelled{SIGTERM});
      queued_bytes_ -= queued.bytes;
      return true;
    });
  }

  void start_queued() {
    std::set<std::string_view> waiting;  // sandboxes, whose later requests keep their order
    for (auto next = queue_.begin();
         next != queue_.end() && (running_.size() < jobs_ || stopped_by_ != 0);) {
      const Task& task = next->request.task;
      if (task.kind != Task::kRun && stopped_by_ == 0 &&
          (waiting.contains(task.sandbox) || has_to_wait(task))) {
        waiting.insert(task.sandbox);
        ++next;
        continue;
      }
      if (!start(next->request)) return;
      queued_bytes_ -= next->bytes;
      next = queue_.erase(next);
    }
  }

  // The start and the stop of a sandbox overlap with no other request for it.
  bool has_to_wait(const Task& task) const {
    const auto runs_alone = [](const Task& one) {
      return one.kind == Task::kStart || one.kind == Task::kStop;
    };
    return std::ranges::any_of(running_, [&](const Exchange& exchange) {
      const Task& other = exchange.request().task;
      return other.kind != Task::kRun && other.sandbox == task.sandbox &&
             (runs_alone(task) || runs_alone(other));
    });
  }

  // Returns false if processes or descriptors are short, and a run that is going on will free some.
  bool start(Request& request) {
    if (stopped_by_ != 0) {
      answer_unstarted(request, Cancelled{stopped_by_});
      return true;
    }
    const Request address{.id = request.id};
    std::optional<Ticket> ticket;
    try {
      ticket = pool_.take(request.task);
      running_.emplace_back(std::move(*ticket), std::move(request));
    } catch (const SystemError& error) {
      if (!ticket && !running_.empty()) return false;
      answer_unstarted(address, outcome_of(error));
    }
    return true;
  }

  void wait_once() {
    Poller poller;
    poller.on_readable(signals_.fd(), [&] { take_signal(); });
    poller.on_readable(pool_.descriptor());
    std::vector<Interests> found(running_.size());
    auto next = found.begin();
    for (const Exchange& exchange : running_) {
      for (pollfd& interest : * next++ = exchange.interests()) {
        poller.watch(interest, [&interest](short events) { interest.revents = events; });
      }
    }
    if (wants_lines() && !lines_.at_end()) poller.on_readable(STDIN_FILENO, [&] { lines_.fill(); });
    poller.wait();
    next = found.begin();
    running_.remove_if([&](Exchange& exchange) { return advance(exchange, *next++); });
  }

  bool advance(Exchange& exchange, const Interests& ready) {
    const bool ended = exchange.advance(ready);
    const Request& request = exchange.request();
    for (int stream = 1; request.stream && stream <= 2; ++stream) {
      if (write_streamed(request, stream, exchange.outputs()[stream - 1], ended, sink_)) end_line();
    }
    if (const auto& result = exchange.result()) {
      write_reply(request, *result, exchange.outputs(), sink_);
      end_line();
    }
    return ended;
  }

  void take_signal() {
    const auto signal = signals_.take();
    if (signal && signal->number == SIGTSTP) suspend(SIGTSTP, false);
    if (!signal || !asks_to_end(signal->number) || stopped_by_ != 0) return;
    stopped_by_ = signal->number;
    for (const Exchange& exchange : running_) exchange.cancel();
  }

  void add_text(std::string_view piece) {
    unsent_ += piece;
    if (unsent_.size() >= kMostUnsent) flush();
  }

  void end_line() {
    unsent_ += '\n';
    flush();
  }

  // While the reader keeps this waiting, nothing is read and nothing starts: that is the
  // back-pressure. The workers go on enforcing their limits.
  void flush() {
    for (std::string_view left = unsent_; !left.empty();) {
      bool has_room = false;
      Poller poller;
      poller.watch({STDOUT_FILENO, POLLOUT}, [&](short) { has_room = true; });
      poller.on_readable(signals_.fd(), [&] { take_signal(); });
      // Descriptors on their way count against a limit that all of the user's programs share.
      poller.on_readable(pool_.descriptor(), [&] {
        if (!has_room) pool_.maintain();
      });
      if (stopped_by_ != 0) poller.wake_at(monotonic_ms() + kGraceMs);
      if (!poller.wait() && monotonic_ms() >= poller.deadline())
        throw SystemError("write a reply", ETIMEDOUT);
      if (!has_room) continue;
      const ssize_t sent = write_briefly(STDOUT_FILENO, left);
      if (sent < 0 && (errno == EAGAIN || errno == EINTR)) continue;
      left.remove_prefix(check(sent, "write a reply"));
    }
    unsent_.clear();
  }

  const size_t jobs_;
  const Signals signals_;
  const SecretGuard secrets_;
  WarmPool pool_;
  LineReader lines_{STDIN_FILENO};
  std::list<Queued> queue_;
  size_t queued_bytes_ = 0;
  std::list<Exchange> running_;  // dropped before the pool waits for them
  std::string unsent_;
  const TextSink sink_ = [this](std::string_view piece) { add_text(piece); };
  int stopped_by_ = 0;
};

size_t parse_jobs(const std::string& text) {
  const auto jobs = parse_unsigned(text);
  if (!jobs || *jobs == 0 || *jobs > kMostJobs) {
    throw Refusal(concat("--jobs: ", quote(text), " is not a number of jobs"), "give 1 to 1024");
  }
  return *jobs;
}

}  // namespace

int batch_command(Arguments& arguments) {
  RunRequest base;
  size_t jobs = std::min(usable_cpus(), kMostJobs);
  while (arguments.next_option()) {
    if (arguments.is("--jobs")) {
      jobs = parse_jobs(arguments.value());
    } else if (!take_shared_option(arguments, base)) {
      help_or_refuse(arguments, concat(kBatchHelp, kPolicyOptionsHelp));
    }
  }
  if (const Strings rest = arguments.rest(); !rest.empty()) {
    throw Refusal(concat("unexpected ", quote(rest[0])), "give the requests on stdin, one a line");
  }
  base = settle_base(std::move(base));
  if (!base.policy.workspace.path && base.policy.workspace.mode != WorkspaceMode::kNone) {
    say("runs started here have no workspace; start in a project, or name one with --workspace");
  }
  return Batch(std::move(base), jobs).run();
}

}  // namespace cordon::cli
