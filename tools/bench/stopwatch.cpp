// Times whole processes, interleaved. Reads {"rounds", "pause_ms", "commands": [{"argv", "fds"}]}
// on stdin, and prints each command's median in milliseconds, one a line. A command's "undo", if
// any, runs after it and is not timed.

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <chrono>
#include <numeric>
#include <random>
#include <thread>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/json.hpp"
#include "base/program.hpp"

namespace cordon {
namespace {

struct Subject {
  Strings argv;
  std::map<int, std::string> files;  // opened afresh for each run, outside the timed span
  std::vector<double> milliseconds;
  Strings undo;
};

double time_once(const Subject& subject) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  std::vector<Fd> opened;
  for (const auto& [number, path] : subject.files) {
    opened.push_back(open_file(path, number == 1 ? O_WRONLY : O_RDONLY));
    posix_spawn_file_actions_adddup2(&actions, opened.back().get(), number);
  }
  const auto argv = c_strings(subject.argv);
  pid_t child = 0;
  const auto start = std::chrono::steady_clock::now();
  if (const int error = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ)) {
    throw SystemError(concat("start ", subject.argv[0]), error);
  }
  const int status = Process(child).wait_for_exit_code();
  const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
  posix_spawn_file_actions_destroy(&actions);
  if (status != 0) throw std::runtime_error(concat(subject.argv[0], " exited with ", status));
  return took.count();
}

void measure(const JsonInput& input) {
  std::vector<Subject> subjects;
  for (const auto& command : input.at("commands").items()) {
    Subject subject{command.at("argv").texts(), {{0, "/dev/null"}, {1, "/dev/null"}}};
    for (const auto& [number, path] : command.at("fds").members()) {
      subject.files[std::stoi(number)] = path.text();
    }
    if (const auto undo = command.find("undo")) subject.undo = undo->texts();
    subjects.push_back(std::move(subject));
  }
  std::vector<size_t> order(subjects.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random(1);
  const uint64_t rounds = input.at("rounds").whole_number();
  // The kernel frees namespaces in the background; the pause keeps that off the next command.
  const std::chrono::milliseconds pause(input.at("pause_ms").whole_number());
  for (uint64_t round = 0; round <= rounds; ++round) {
    std::shuffle(order.begin(), order.end(), random);
    for (const size_t index : order) {
      const double took = time_once(subjects[index]);
      if (round > 0) subjects[index].milliseconds.push_back(took);  // the first warms the caches
      if (!subjects[index].undo.empty()) time_once({subjects[index].undo, subjects[index].files});
      std::this_thread::sleep_for(pause);
    }
  }
  for (auto& subject : subjects) {
    auto& times = subject.milliseconds;
    std::sort(times.begin(), times.end());
    write_all(STDOUT_FILENO, std::to_string(times.at(times.size() / 2)) + "\n");
  }
}

}  // namespace
}  // namespace cordon

int main() try {
  cordon::measure(cordon::JsonInput::parse(cordon::read_all(STDIN_FILENO), "stdin"));
} catch (const std::exception& error) {
  cordon::say(error.what());
  return 1;
}
