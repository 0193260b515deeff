// usage: client CASE
// Uses libcordon as a program would. tests/e2e/test_library.py runs each case, and
// tests/slow/test_library_races.py runs them under ThreadSanitizer.

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cordon/cordon.hpp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <thread>

using namespace std::chrono_literals;

#define MUST(condition) must(condition, #condition, __LINE__)

namespace {

void must(bool holds, const char* text, int line) {
  if (holds) return;
  std::printf("line %d: %s\n", line, text);
  std::exit(1);
}

cordon::Command sh(const std::string& script) { return {{"sh", "-c", script}}; }

bool says(const cordon::Receipt& receipt, const char* text) {
  return receipt.json.find(text) != std::string::npos;
}

std::string read_some(int fd) {
  std::array<char, 4096> buffer{};
  const ssize_t got = read(fd, buffer.data(), buffer.size());
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(got, 0))};
}

// All that the library must leave as it found it.
std::string process_state() {
  std::string state;
  for (int fd = 0; fd < 1024; ++fd) state += fcntl(fd, F_GETFD) < 0 ? "-" : "+";
  sigset_t blocked;
  pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
  for (int number = 1; number < 32; ++number) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    state += std::to_string(reinterpret_cast<uintptr_t>(action.sa_handler));
    state += std::to_string(sigismember(&blocked, number));
  }
  std::array<char, 4096> folder{};
  return state + getcwd(folder.data(), folder.size()) + std::to_string(umask(022));
}

void bytes() {
  const std::string data = std::string("\0\xff", 2) + std::string(1 << 20, 'x');
  MUST(cordon::spawn({{"cat"}, {}, data}).wait().out == data);
  MUST(cordon::spawn({{"echo", "\xff\"\\"}}).wait().out == "\xff\"\\\n");
  MUST(cordon::spawn({{"true"}, {}, data}).wait().succeeded());  // and no SIGPIPE here
  cordon::Command command = sh("printf %s \"$A\"; echo 123456 >&2");
  command.policy.env("A", "\"\n\\");
  command.capture = 4;
  const cordon::Receipt receipt = cordon::spawn(command).wait();
  MUST(receipt.out == "\"\n\\" && receipt.err == "1234" && receipt.dropped_bytes == 3);
}

void lasting() {
  std::string name;
  {
    const cordon::Sandbox sandbox(cordon::Policy().env("A", "a"));
    name = sandbox.name();
    MUST(sandbox.spawn(sh("echo $A >/tmp/file; sleep 1000 &")).wait().succeeded());
    const cordon::Run cancelled = sandbox.spawn(sh("sleep 1000"));
    cancelled.cancel();
    MUST(cancelled.wait().outcome == "cancelled");
    MUST(sandbox.copy_out("/tmp/file", "a:b").succeeded());
    MUST(sandbox.copy_in("a:b", "/tmp/back").succeeded());
    MUST(sandbox.spawn(sh("cat /tmp/back; pgrep -c sleep")).wait().out == "a\n1\n");
    try {
      const cordon::Sandbox second({}, name);
      MUST(false);
    } catch (const std::runtime_error& error) {
      MUST(std::string(error.what()).find("already") != std::string::npos);
    }
  }
  const cordon::Sandbox again({}, name);
  MUST(again.stop().succeeded());
  MUST(again.spawn(sh("true")).wait().outcome == "refused");
}

void streams() {
  const cordon::Pool pool;
  cordon::Command command = sh("cat; echo done >&2");
  command.stdio = {cordon::kPipe, cordon::kPipe, cordon::kCollect};
  cordon::Run run = pool.spawn(command);
  MUST(write(run.pipe(0), "ping", 4) == 4 && read_some(run.pipe(1)) == "ping");
  run.close_pipe(0);
  MUST(read_some(run.pipe(1)).empty() && run.wait().err == "done\n");

  const int file = open("out", O_RDWR | O_CREAT, 0644);
  command = sh("echo to a file");
  command.stdio[1] = file;
  MUST(pool.spawn(command).wait().succeeded());
  MUST(lseek(file, 0, SEEK_SET) == 0 && read_some(file) == "to a file\n");
  close(file);
  MUST(says(pool.spawn(command).wait(), "not an open descriptor"));
}

void waiting() {
  const cordon::Run run = cordon::spawn(sh("exec sleep 600"));
  pollfd ready{run.fd(), POLLIN, 0};
  MUST(!run.wait_for(50ms) && !run.wait_until(std::chrono::steady_clock::now() - 1s));
  MUST(poll(&ready, 1, 0) == 0);
  const std::jthread other([&] { run.cancel(); });
  while (poll(&ready, 1, -1) == 1 && !run.wait_for(0ms)) continue;
  MUST(run.wait().outcome == "cancelled" && run.wait().status == 143 && poll(&ready, 1, 0) == 1);
  cordon::spawn(sh("exec sleep 600"));  // dropped
}

void refusals() {
  const auto refused = [](const cordon::Policy& policy, const char* text) {
    const cordon::Receipt receipt = cordon::spawn({{"true"}, policy}).wait();
    return receipt.outcome == "refused" && receipt.status == 125 && says(receipt, text);
  };
  MUST(refused(cordon::Policy().read("/missing"), "/missing"));
  MUST(refused(cordon::Policy().memory("lots"), "lots"));
  MUST(refused(cordon::Policy().add("{"), "JSON"));
  MUST(!refused(cordon::Policy().read("/var").extends("read-only"), ""));
  MUST(cordon::spawn({}).wait().outcome == "refused");
  const std::array<const char*, 2> argv{"true", nullptr};
  for (const char* twice : {R"({"command": ["false"]})", R"({"stdin": "other"})"}) {
    cordon_run* run = cordon_spawn_argv(nullptr, twice, argv.data(), "in", 2, nullptr);
    pollfd ready{cordon_fd(run), POLLIN, 0};
    MUST(poll(&ready, 1, 0) == 1 && cordon_wait(run, 0) == 1 && cordon_status(run) == 125);
    cordon_run_free(run);
  }
  cordon_pool* pool = cordon_pool_new(R"({"sise": 1})");
  MUST(std::string(cordon_pool_error(pool)).find("'size'") != std::string::npos);
  MUST(cordon::Run(pool, {{"true"}}).wait().outcome == "refused");
  cordon_pool_free(pool);

  const cordon::Pool bound({}, 1, {"../ceiling.json"});
  MUST(bound.spawn({{"true"}}).wait().succeeded());
  MUST(bound.spawn({{"true"}, cordon::Policy().read("/var")}).wait().outcome == "refused");
}

void threads() {
  const cordon::Pool pool;
  std::vector<std::jthread> all;
  all.reserve(16);
  for (int thread = 0; thread < 16; ++thread) {
    all.emplace_back([&pool, thread] {
      for (int round = 0; round < 6; ++round) {
        const cordon::Command command{{"cat"}, {}, std::to_string(thread * 100 + round)};
        MUST((round % 3 == 0 ? cordon::spawn(command) : pool.spawn(command)).wait().out ==
             command.input);
      }
    });
  }
}

// Several threads wait for one run, read it and cancel it, all at once.
void sharing() {
  cordon_pool* pool = cordon_pool_new(nullptr);
  for (int round = 0; round < 4; ++round) {
    cordon_run* run = cordon_spawn(pool, R"({"command": ["yes"], "capture": 100})", nullptr);
    std::vector<std::jthread> all(6);
    for (size_t thread = 0; thread < all.size(); ++thread) {
      all[thread] = std::jthread([run, thread] {
        if (thread % 3 == 0 && cordon_wait(run, 20) == 0) cordon_cancel(run);
        pollfd ready{cordon_fd(run), POLLIN, 0};
        while (thread == 1 && !cordon_reply(run) && poll(&ready, 1, -1) == 1) cordon_wait(run, 0);
        MUST(cordon_wait(run, -1) == 1 && cordon_status(run) == 143);
        MUST(std::string(cordon_reply(run)).find("cancelled") != std::string::npos);
        MUST(cordon_output(run, 1, nullptr, nullptr) && cordon_receipt(run));
      });
    }
    if (round == 3) cordon_pool_free(pool);
    all.clear();
    cordon_run_free(run);
  }
}

// Wrong on purpose: a race on `size`, which only an instrumented library would show.
void racing() {
  cordon_run* run = cordon_spawn(nullptr, "{}", nullptr);
  size_t size = 0;
  std::jthread other([&] { cordon_output(run, 1, &size, nullptr); });
  std::this_thread::sleep_for(50ms);
  cordon_output(run, 1, &size, nullptr);
  other.join();
  cordon_run_free(run);
}

// Wherever the descriptors run out, the run says so, and its command has not started.
void starved() {
  const cordon::Pool pool;
  rlimit usual{};
  MUST(getrlimit(RLIMIT_NOFILE, &usual) == 0);
  for (const bool pooled : {false, true}) {
    bool ran = false;
    for (rlim_t most = 3; !ran; ++most) {
      const rlimit few{most, usual.rlim_max};
      MUST(most < 32 && setrlimit(RLIMIT_NOFILE, &few) == 0);
      const cordon::Command command{{"touch", "ran"}};
      const cordon::Receipt receipt =
          (pooled ? pool.spawn(command) : cordon::spawn(command)).wait();
      MUST(setrlimit(RLIMIT_NOFILE, &usual) == 0);
      ran = unlink("ran") == 0;
      MUST(ran ? receipt.succeeded() : says(receipt, "Too many open files"));
    }
  }
  // Spare sandboxes leave the helper enough to serve a run.
  const rlimit few{100, 100};
  MUST(setrlimit(RLIMIT_NOFILE, &few) == 0);
  MUST(cordon::Pool({}, 50).spawn({{"true"}, cordon::Policy().chdir("/")}).wait().succeeded());
}

void outliving() {
  std::optional<cordon::Run> run;
  cordon::Command command{{"cat"}};
  command.stdio[0] = cordon::kPipe;
  std::jthread([&] { run = cordon::Pool().spawn(command); }).join();
  if (fork() == 0) {
    run.reset();
    _exit(0);
  }
  MUST(wait(nullptr) > 0 && !run->wait_for(100ms) && write(run->pipe(0), "on", 2) == 2);
  run->close_pipe(0);
  MUST(run->wait().out == "on");
}

void warm() {
  const cordon::Pool pool(cordon::Policy().hide("late"), 1);
  while (!says(pool.spawn({{"true"}}).wait(), R"("start":"warm")"))
    std::this_thread::sleep_for(20ms);
  std::this_thread::sleep_for(100ms);
  const int file = open("late", O_WRONLY | O_CREAT, 0644);
  MUST(write(file, "canary", 6) == 6 && close(file) == 0);
  const cordon::Receipt receipt = pool.spawn({{"cat", "late"}}).wait();
  MUST(receipt.succeeded() && receipt.out.empty());
}

void unusual_signals() {
  const auto child = std::signal(SIGCHLD, SIG_IGN);
  const auto term = std::signal(SIGTERM, SIG_IGN);
  MUST(cordon::spawn(sh("exit 3")).wait().status == 3);
  waiting();
  std::signal(SIGCHLD, child);
  std::signal(SIGTERM, term);
}

}  // namespace

int main(int count, char** words) try {
  const std::map<std::string, void (*)()> cases{
      {"bytes", bytes},       {"streams", streams},         {"waiting", waiting},
      {"refusals", refusals}, {"threads", threads},         {"sharing", sharing},
      {"racing", racing},     {"starved", starved},         {"outliving", outliving},
      {"warm", warm},         {"signals", unusual_signals}, {"lasting", lasting}};
  // As PID 1 of a container would, this process inherits every orphan.
  MUST(count == 2 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
  umask(022);
  const std::string before = process_state();
  cases.at(words[1])();
  MUST(process_state() == before);
  MUST(waitpid(-1, nullptr, WNOHANG | __WALL) < 0 && errno == ECHILD);
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
