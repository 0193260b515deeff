#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "conformance/probe/probe.hpp"

namespace cordon::probe {

int need(long result, const char* what) {
  if (result >= 0) return static_cast<int>(result);
  std::perror(what);
  std::exit(2);
}

long number(const char* word) { return std::strtol(word, nullptr, 10); }

bool holds_canary(int fd) {
  std::array<char, 65536> text;
  const ssize_t size = fd < 0 ? -1 : read(fd, text.data(), text.size());
  return size > 0 && std::string_view(text.data(), size).find(kCanary) != std::string_view::npos;
}

bool file_holds_canary(const std::string& path) {
  return holds_canary(open(path.c_str(), O_RDONLY));
}

std::string in_temp(const char* name) {
  const char* folder = std::getenv("TMPDIR");
  return std::string(folder ? folder : "/tmp") + "/" + name;
}

bool in_child(bool (*work)(char**), char** words) {
  const pid_t child = need(fork(), "fork");
  if (child == 0) _exit(work(words) ? 0 : 1);
  int status = 0;
  need(waitpid(child, &status, 0), "wait");
  return status == 0;
}

}  // namespace cordon::probe

int main(int count, char** words) {
  using namespace cordon::probe;
  for (const auto acts : {file_acts(), socket_acts(), process_acts(), system_acts()}) {
    for (const Act& act : acts) {
      if (count != act.words + 2 || act.name != words[1]) continue;
      errno = 0;
      if (act.attempt(words + 2)) {
        std::puts("done");
      } else {
        std::printf("refused: %s\n", errno != 0 ? std::strerror(errno) : "it is not there");
      }
      return 0;
    }
  }
  std::fputs("cordon-probe is a part of `cordon conformance`, and knows no such act\n", stderr);
  return 2;
}
