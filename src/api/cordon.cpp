// The C API. No exception leaves it.

#include "cordon/cordon.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <memory>
#include <mutex>

#include "api/helper.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "runner/pool/exchange.hpp"

using namespace cordon;

struct cordon_pool {
  std::shared_ptr<Helper> helper;
};

struct cordon_run {
  std::shared_ptr<Helper> helper;  // first, so that it is waited for last
  Fd events;        // an epoll set of the run's descriptors, for the caller's event loop
  Fd ended;         // always readable, for a run that has ended without a word from its supervisor
  Request request;  // for the reply; the exchange takes its command and input
  std::optional<Exchange> exchange;

  std::mutex lock;  // over the exchange and the rest
  std::optional<Result> result;
  std::array<Output, 2> outputs;
  std::string reply;
};

namespace {

// pthread_cancel would unwind through these functions, and no C caller can release what they hold.
class Uninterrupted {
 public:
  Uninterrupted() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = 0;
};

bool watch(const cordon_run& run, int fd, uint32_t events) {
  epoll_event event{events};
  return epoll_ctl(run.events.get(), EPOLL_CTL_ADD, fd, &event) == 0;
}

void stay_ready(cordon_run& run) {
  run.ended = Fd(eventfd(1, EFD_CLOEXEC));
  if (run.events) watch(run, run.ended.get(), EPOLLIN);
}

using Streams = std::array<int, 3>;

void check_request(const Streams& streams, const Request& request, bool has_pool) {
  for (const int stream : streams) {
    if (stream != CORDON_COLLECT && stream != CORDON_PIPE && fcntl(stream, F_GETFD) < 0) {
      throw Refusal(concat("stdio holds ", stream, ", which is not an open descriptor"),
                    "give an open one, CORDON_PIPE or CORDON_COLLECT");
    }
  }
  if (request.task.kind == Task::kStart && !has_pool) {
    throw Refusal("a lasting sandbox ends with its pool, and this request has none",
                  "make one with cordon_pool_new");
  }
  if (request.stream) throw Refusal("only cordon batch takes 'stream'", "use CORDON_PIPE");
  if (!request.input.empty() && streams[0] != CORDON_COLLECT) {
    throw Refusal("the command is given two inputs", "leave one out");
  }
}

// Returns the caller's ends of the pipes.
std::array<Fd, 3> start(cordon_run& run, cordon_pool* pool, const Streams& streams) {
  check_request(streams, run.request, pool != nullptr);
  run.helper = pool ? pool->helper : std::make_shared<Helper>("");
  run.result = run.helper->failure();
  if (run.result) return {};
  Ticket ticket = run.helper->take(run.request.task, streams);
  std::array<Fd, 3> pipes;
  for (int stream = 0; stream < 3; ++stream) {
    if (streams[stream] == CORDON_PIPE) pipes[stream] = std::move(ticket.streams[stream]);
  }
  run.events = Fd(check(epoll_create1(EPOLL_CLOEXEC), "watch a run"));
  for (const pollfd& one : interests_of(ticket)) {
    const uint32_t events = one.events == POLLOUT ? EPOLLOUT : EPOLLIN;
    if (one.fd >= 0 && !watch(run, one.fd, events)) throw_errno("watch a run");
  }
  // To close a descriptor is not enough: a copy in a forked child would keep it in the set.
  const auto forget = [&run](int fd) { epoll_ctl(run.events.get(), EPOLL_CTL_DEL, fd, nullptr); };
  Request sent{.command = std::move(run.request.command),
               .input = std::move(run.request.input),
               .capture = run.request.capture};
  run.exchange.emplace(std::move(ticket), std::move(sent), forget);
  return pipes;
}

bool advance(cordon_run& run) {
  const std::lock_guard lock(run.lock);
  if (run.result || !run.exchange) return true;
  try {
    Interests ready = run.exchange->interests();
    if (poll(ready.data(), ready.size(), 0) <= 0 || !run.exchange->advance(ready)) return false;
    run.outputs = std::move(run.exchange->outputs());
    run.result = run.exchange->result();
  } catch (const std::exception& error) {
    run.exchange->cancel();
    stay_ready(run);
    run.exchange->outputs() = {};
    run.result = result_of({.outcome = outcome_of(error)});
  }
  return true;
}

// The result does not change once it is set.
const Result* result_if_ended(cordon_run* run) {
  const std::lock_guard lock(run->lock);
  return run->result ? &*run->result : nullptr;
}

}  // namespace

const char* cordon_version() { return CORDON_VERSION; }

cordon_pool* cordon_pool_new(const char* options) try {
  const Uninterrupted whole;
  return new cordon_pool{std::make_shared<Helper>(options && *options ? options : "{}")};
} catch (const std::exception&) {
  return nullptr;
}

const char* cordon_pool_error(const cordon_pool* pool) {
  const auto& failure = pool->helper->failure();
  return failure ? failure->receipt.c_str() : nullptr;
}

void cordon_pool_free(cordon_pool* pool) {
  const Uninterrupted whole;
  delete pool;
}

cordon_run* cordon_spawn(cordon_pool* pool, const char* request, int stdio[3]) {
  return cordon_spawn_argv(pool, request, nullptr, nullptr, 0, stdio);
}

cordon_run* cordon_spawn_argv(cordon_pool* pool, const char* request, const char* const* argv,
                              const void* input, size_t input_size, int stdio[3]) try {
  const Uninterrupted whole;
  auto run = std::make_unique<cordon_run>();
  Streams streams{CORDON_COLLECT, CORDON_COLLECT, CORDON_COLLECT};
  if (stdio) std::copy_n(stdio, streams.size(), streams.begin());
  std::array<Fd, 3> pipes;
  try {
    for (; argv && *argv; ++argv) run->request.command.emplace_back(*argv);
    if (input) run->request.input.assign(static_cast<const char*>(input), input_size);
    read_request(JsonInput::parse(request ? request : "{}", "the request"), run->request);
    pipes = start(*run, pool, streams);
  } catch (const std::runtime_error& error) {
    run->result = result_of({.outcome = outcome_of(error)});
  }
  if (!run->exchange) stay_ready(*run);
  for (int stream = 0; stdio && stream < 3; ++stream) {
    if (streams[stream] == CORDON_PIPE) stdio[stream] = pipes[stream].release();
  }
  return run.release();
} catch (const std::exception&) {
  return nullptr;
}

int cordon_wait(cordon_run* run, int timeout_ms) {
  const Uninterrupted whole;
  const uint64_t deadline = monotonic_ms() + std::max(timeout_ms, 0);
  while (!advance(*run)) {
    const uint64_t now = monotonic_ms();
    if (timeout_ms == 0 || (timeout_ms > 0 && now > deadline)) return 0;
    pollfd ready{cordon_fd(run), POLLIN};
    poll(&ready, 1, timeout_ms < 0 ? -1 : std::max(static_cast<int>(deadline - now), 1));
  }
  return 1;
}

int cordon_fd(const cordon_run* run) { return (run->events ? run->events : run->ended).get(); }

void cordon_cancel(cordon_run* run) {
  if (run->exchange) run->exchange->cancel();
}

const char* cordon_reply(cordon_run* run) try {
  const std::lock_guard lock(run->lock);
  if (!run->result) return nullptr;
  if (run->reply.empty()) {
    std::string reply;
    write_reply(run->request, *run->result, run->outputs, [&](auto piece) { reply += piece; });
    run->reply = std::move(reply);
  }
  return run->reply.c_str();
} catch (const std::exception&) {
  return nullptr;
}

const char* cordon_receipt(cordon_run* run) {
  const Result* result = result_if_ended(run);
  return result ? result->receipt.c_str() : nullptr;
}

const char* cordon_outcome(cordon_run* run) {
  const Result* result = result_if_ended(run);
  return result ? result->kind.c_str() : nullptr;
}

int cordon_status(cordon_run* run) {
  const Result* result = result_if_ended(run);
  return result ? result->status : -1;
}

const char* cordon_output(cordon_run* run, int stream, size_t* size, size_t* dropped) {
  const bool known = result_if_ended(run) && (stream == 1 || stream == 2);
  const Output* output = known ? &run->outputs[stream - 1] : nullptr;
  if (size) *size = output ? output->bytes.size() : 0;
  if (dropped) *dropped = output ? output->dropped : 0;
  return output ? output->bytes.c_str() : nullptr;
}

void cordon_run_free(cordon_run* run) {
  const Uninterrupted whole;
  if (run && run->exchange && run->helper->is_ours()) {
    cordon_cancel(run);
    cordon_wait(run, -1);
  }
  delete run;
}
