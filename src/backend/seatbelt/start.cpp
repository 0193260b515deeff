#include "backend/seatbelt/start.hpp"

#include <sys/socket.h>

#include <array>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/pack.hpp"

extern char** environ;  // NOLINT(readability-redundant-declaration): not in every unistd.h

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

}  // namespace

void become_starter(const std::string& descriptor) {
  const auto supervisor = static_cast<int>(parse_unsigned(descriptor).value_or(-1));
  check(fcntl(supervisor, F_SETFD, FD_CLOEXEC), "reach the supervisor");
  const std::string order = read_all(supervisor, SIZE_MAX);
  std::string folder;
  Strings variables, command;
  try {
    Unpacker{order}(folder, variables, command);
  } catch (const SystemError&) {
    _exit(1);  // the supervisor ended before it had sent all of it
  }
  std::vector<char*> environment = c_strings(variables), arguments = c_strings(command);
  const Note confined{Note::kConfined, 0};
  check(write(supervisor, &confined, sizeof confined), "reach the supervisor");
  if (chdir(folder.c_str()) < 0) give_up(supervisor, Note::kNoFolder);
  environ = environment.data();  // execvp searches this PATH
  execvp(arguments[0], arguments.data());
  give_up(supervisor, Note::kNoProgram);
}

void order_start(int starter, const Plan& plan, const Strings& command) try {
  Strings variables;
  for (const auto& [name, value] : plan.environment) variables.push_back(concat(name, "=", value));
  Packer order;
  order(plan.chdir, variables, command);
  write_all(starter, order.bytes);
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
