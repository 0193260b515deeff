// Cordon's C++ API, for C++17 and later. It is inline over the C API, so it has that API's stable
// ABI under any compiler and standard library. See libcordon(3).
#pragma once

#include <cordon/cordon.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <climits>
#include <cordon/policy.hpp>
#include <memory>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace cordon {
inline namespace v1 {

inline constexpr int kCollect = CORDON_COLLECT;
inline constexpr int kPipe = CORDON_PIPE;

struct Command {
  std::vector<std::string> argv;
  Policy policy{};  // added to the pool's
  std::string input{};
  // Each is kCollect, kPipe or a descriptor of yours.
  std::array<int, 3> stdio{kCollect, kCollect, kCollect};
  size_t capture = size_t{8} << 20;  // how much of each stream is collected
};

struct Receipt {
  std::string outcome;  // "exited", "timed_out", "refused" and so on
  int status = 0;       // what `cordon run` would exit with
  std::string out, err;
  size_t dropped_bytes = 0;
  std::string json;  // the whole receipt: see cordon-receipt(5)

  bool succeeded() const { return outcome == "exited" && status == 0; }
};

// One run. Destroying it cancels the run, and waits until nothing of it is left.
class Run {
 public:
  // With a `sandbox`, the command enters the lasting one of that name.
  Run(cordon_pool* pool, const Command& command, const std::string& sandbox = "") {
    std::vector<const char*> argv;
    for (const std::string& word : command.argv) {
      if (word.find('\0') != std::string::npos) throw std::invalid_argument("NUL in an argument");
      argv.push_back(word.c_str());
    }
    argv.push_back(nullptr);
    const std::string request = R"({"policy":)" + command.policy.to_json() + R"(,"capture":)" +
                                std::to_string(command.capture) +
                                (sandbox.empty() ? "" : R"(,"sandbox":)" + json::quoted(sandbox)) +
                                '}';
    if (request.find('\0') != std::string::npos) throw std::invalid_argument("NUL in a policy");
    std::array<int, 3> stdio = command.stdio;
    state_->run = cordon_spawn_argv(pool, request.c_str(), argv.data(), command.input.data(),
                                    command.input.size(), stdio.data());
    if (!state_->run) throw std::bad_alloc();
    for (size_t i = 0; i < stdio.size(); ++i) {
      if (command.stdio[i] == kPipe) state_->pipes[i] = stdio[i];
    }
  }

  // Your end of stream 0, 1 or 2, if it is a kPipe; else -1. The Run closes it.
  int pipe(int stream) const { return state_->pipes.at(stream); }
  void close_pipe(int stream) { state_->close(stream); }

  // When this is readable, call wait_for with no time.
  int fd() const { return cordon_fd(state_->run); }
  // May be called while another thread waits.
  void cancel() const { cordon_cancel(state_->run); }

  Receipt wait() const {
    cordon_wait(state_->run, -1);
    return receipt();
  }
  // Nothing if the run is still going on.
  std::optional<Receipt> wait_for(std::chrono::milliseconds time) const {
    const auto limited = std::clamp<std::chrono::milliseconds::rep>(time.count(), 0, INT_MAX);
    if (cordon_wait(state_->run, static_cast<int>(limited)) == 0) return std::nullopt;
    return receipt();
  }
  std::optional<Receipt> wait_until(std::chrono::steady_clock::time_point deadline) const {
    const auto left = deadline - std::chrono::steady_clock::now();
    return wait_for(std::chrono::ceil<std::chrono::milliseconds>(left));
  }

 private:
  friend class Sandbox;
  explicit Run(cordon_run* run) {
    state_->run = run;
    if (!state_->run) throw std::bad_alloc();
  }

  struct State {
    State() = default;
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() {
      for (int stream = 0; stream < 3; ++stream) close(stream);
      cordon_run_free(run);
    }
    void close(int stream) {
      if (pipes[stream] >= 0) ::close(std::exchange(pipes[stream], -1));
    }
    cordon_run* run = nullptr;
    std::array<int, 3> pipes{-1, -1, -1};
  };

  Receipt receipt() const {
    Receipt result;
    result.outcome = cordon_outcome(state_->run);
    result.status = cordon_status(state_->run);
    result.json = cordon_receipt(state_->run);
    for (const int stream : {1, 2}) {
      size_t size = 0, dropped = 0;
      const char* bytes = cordon_output(state_->run, stream, &size, &dropped);
      (stream == 1 ? result.out : result.err).assign(bytes, size);
      result.dropped_bytes += dropped;
    }
    return result;
  }

  std::unique_ptr<State> state_ = std::make_unique<State>();
};

inline Run spawn(const Command& command) { return {nullptr, command}; }

// Sandboxes that are built ahead and used once. Many threads may share one.
class Pool {
 public:
  // A run can ask for no more than each of the `ceilings`, which are files, allows. If the policy
  // is refused, this throws std::runtime_error with the receipt.
  explicit Pool(const Policy& policy = {}, unsigned size = 2,
                const std::vector<std::string>& ceilings = {}) {
    std::string files;
    for (const auto& file : ceilings) files += (files.empty() ? "" : ",") + json::quoted(file);
    const std::string options = R"({"policy":)" + policy.to_json() + R"(,"size":)" +
                                std::to_string(size) + R"(,"ceilings":[)" + files + "]}";
    pool_.reset(cordon_pool_new(options.c_str()));
    if (!pool_) throw std::bad_alloc();
    if (const char* error = cordon_pool_error(pool_.get())) throw std::runtime_error(error);
  }

  Run spawn(const Command& command) const { return {pool_.get(), command}; }

 private:
  friend class Sandbox;
  std::unique_ptr<cordon_pool, void (*)(cordon_pool*)> pool_{nullptr, cordon_pool_free};
};

// A sandbox that lasts from one command to the next. It ends with this object and its runs, or with
// the program. Many threads may share one.
class Sandbox {
 public:
  // With no `name`, it makes one up. If the sandbox cannot be built, this throws std::runtime_error
  // with the receipt.
  explicit Sandbox(const Policy& policy = {}, std::string name = "",
                   const std::vector<std::string>& ceilings = {})
      : pool_(policy, 0, ceilings), name_(name.empty() ? new_name() : std::move(name)) {
    const Receipt started = ask("start", json::quoted(name_));
    if (!started.succeeded()) throw std::runtime_error(started.json);
  }

  const std::string& name() const { return name_; }

  // The command's policy may have only variables, secrets, a folder, a user and limits.
  Run spawn(const Command& command) const { return {pool_.pool_.get(), command, name_}; }

  // These copy a file or a folder, as `cordon cp` does.
  Receipt copy_in(const std::string& host_path, const std::string& path) const {
    return copy(on_host(host_path), name_ + ':' + path);
  }
  Receipt copy_out(const std::string& path, const std::string& host_path) const {
    return copy(name_ + ':' + path, on_host(host_path));
  }

  // Keeps its writable root as an image. The receipt's `out` is the reference, and a newline.
  Receipt snapshot(const std::string& image) const {
    return ask("snapshot", '[' + json::quoted(name_) + ',' + json::quoted(image) + ']');
  }

  // Ends it now, and returns the receipt of its whole life.
  Receipt stop() const { return ask("stop", json::quoted(name_)); }

 private:
  static std::string new_name() {
    static std::atomic<unsigned> made{0};
    return "process-" + std::to_string(getpid()) + '-' + std::to_string(++made);
  }
  static std::string on_host(const std::string& path) {
    return path.empty() || path[0] == '/' ? path : "./" + path;
  }

  Receipt ask(const std::string& key, const std::string& value) const {
    const std::string request = '{' + json::quoted(key) + ':' + value + '}';
    return Run(cordon_spawn(pool_.pool_.get(), request.c_str(), nullptr)).wait();
  }
  Receipt copy(const std::string& from, const std::string& to) const {
    return ask("cp", '[' + json::quoted(from) + ',' + json::quoted(to) + ']');
  }

  Pool pool_;
  std::string name_;
};

}  // namespace v1
}  // namespace cordon
