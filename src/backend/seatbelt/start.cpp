#include "backend/seatbelt/start.hpp"

#include <sys/socket.h>

#include <array>

#include "base/error.hpp"
#include "base/file.hpp"

extern char** environ;  // NOLINT(readability-redundant-declaration): not in every unistd.h

// The supervisor sends the starter a list of words that each end in NUL: their number, the start
// folder, the variables, an empty word, and the command.
namespace cordon {
namespace {

struct Note {
  enum Kind { kConfined, kNoFolder, kNoProgram } kind;
  int error;
};

[[noreturn]] void give_up(int supervisor, Note::Kind kind) {
  const Note note{kind, errno};
  [[maybe_unused]] const ssize_t written = write(supervisor, &note, sizeof note);
  _exit(1);
}

std::vector<char*> words_in(std::string& order) {
  std::vector<char*> words;
  for (size_t start = 0, end = 0; (end = order.find('\0', start)) != std::string::npos;
       start = end + 1) {
    words.push_back(&order[start]);
  }
  return words;
}

}  // namespace

void become_starter(const std::string& descriptor) {
  const auto supervisor = static_cast<int>(parse_unsigned(descriptor).value_or(-1));
  check(fcntl(supervisor, F_SETFD, FD_CLOEXEC), "reach the supervisor");
  std::string order = read_all(supervisor, SIZE_MAX);
  std::vector<char*> words = words_in(order);
  if (words.size() < 4 || parse_unsigned(words[0]) != words.size()) _exit(1);
  const auto gap = std::find(words.begin() + 2, words.end() - 1, std::string_view());
  const size_t program = gap + 1 - words.begin();
  *gap = nullptr;
  words.push_back(nullptr);

  const Note confined{Note::kConfined, 0};
  check(write(supervisor, &confined, sizeof confined), "reach the supervisor");
  if (chdir(words[1]) < 0) give_up(supervisor, Note::kNoFolder);
  environ = &words[2];  // execvp searches this PATH
  execvp(words[program], &words[program]);
  give_up(supervisor, Note::kNoProgram);
}

void order_start(int starter, const Plan& plan, const Strings& command) try {
  Strings words{"", plan.chdir};
  for (const auto& [name, value] : plan.environment) words.push_back(concat(name, "=", value));
  words.emplace_back();
  words.insert(words.end(), command.begin(), command.end());
  words[0] = concat(words.size());
  std::string order;
  for (const auto& word : words) order.append(word, 0, word.find('\0')).push_back('\0');
  write_all(starter, order);
  check(shutdown(starter, SHUT_WR), "start the command");
} catch (const SystemError& error) {
  // sandbox-exec has failed already, which the report will show.
  if (!contains(std::array{EPIPE, ECONNRESET, ENOTCONN}, error.code())) throw;
}

StartReport read_start_report(int starter, const Plan& plan, const Strings& command) {
  std::array<Note, 2> notes{};
  const ssize_t size = recv(starter, notes.data(), sizeof notes, MSG_DONTWAIT);
  if (size != sizeof notes) return {size > 0};
  const auto [kind, error] = notes[1];
  if (kind == Note::kNoFolder) {
    return {true, Refused{concat("cannot change to ", quote(plan.chdir), ": ", error_text(error)),
                          "start in, or --chdir to, a folder that the sandbox shows"}};
  }
  const std::string program = quote(command.at(0));
  if (error == ENOENT || error == ENOTDIR) {
    return {true, NotStarted{program + " was not found in the sandbox", false}};
  }
  const char* hint =
      error == EPERM ? "; grant it, or the interpreter that it names, with --read" : "";
  return {true, NotStarted{concat("cannot run ", program, ": ", error_text(error), hint), true}};
}

}  // namespace cordon
