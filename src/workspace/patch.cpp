#include <cstdio>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/scratch.hpp"
#include "workspace/changes.hpp"
#include "workspace/git_runner.hpp"

// Git makes the patch, from two commits in a repository that holds only the changed files.
namespace cordon {
namespace {

std::string c_quoted(std::string_view path) {
  std::string quoted = "\"";
  for (const char byte : path) {
    std::array<char, 5> escape{};
    std::snprintf(escape.data(), escape.size(), "\\%03o", static_cast<uint8_t>(byte));
    quoted += escape.data();
  }
  return quoted + "\"";
}

void write_commit(KeptChanges& kept, const char* branch, FileState Change::*side, int stream) {
  write_all(stream, concat("commit refs/heads/", branch, "\ncommitter <> 0 +0000\ndata 0\n"));
  for (const Change& change : kept.changes().list) {
    const FileState& state = change.*side;
    if (!state.has_content()) continue;
    uint64_t size = 0;
    const Fd content = kept.open_content(state, size);
    const char* mode = S_ISLNK(state.mode) ? "120000" : (state.mode & S_IXUSR) != 0 ? "755" : "644";
    write_all(stream, concat("M ", mode, " inline ", c_quoted(change.path), "\ndata ", size, "\n"));
    for (std::string part; !(part = read_all(content.get(), 1 << 20)).empty();)
      write_all(stream, part);
  }
  write_all(stream, "\n");
}

// For a terminal, which would obey the control codes in a file.
std::string inert(std::string_view patch) {
  std::string text;
  while (!patch.empty()) {
    const size_t end = std::min(patch.find_first_of("\t\n"), patch.size());
    text += concat(printable(patch.substr(0, end)), patch.substr(end, 1));
    patch.remove_prefix(std::min(end + 1, patch.size()));
  }
  return text;
}

}  // namespace

void write_patch(KeptChanges& kept, int output) {
  const ScratchFolder scratch;
  const GitRunner git(std::nullopt, scratch.path() + "/git", "", scratch.path());
  const Fd stream = open_file(scratch.path() + "/stream", O_RDWR | O_CREAT, 0600);
  write_commit(kept, "before", &Change::before, stream.get());
  write_commit(kept, "after", &Change::after, stream.get());
  check(lseek(stream.get(), 0, SEEK_SET), "rewind a file");

  HostCommand import =
      git.command({"-c", "pack.compression=0", "fast-import", "--quiet", "--depth=0"});
  import.descriptors = {{ 0, stream.get() }};
  if (const Captured done = capture(import); done.status != 0) {
    throw Refusal(concat("git cannot show these changes: ", quote(trim(done.err))),
                  "cordon apply does without git");
  }
  const std::string patch = git.run({"diff-tree", "-p", "--binary", "-M100%", "before", "after"});
  write_all(output, isatty(output) != 0 ? inert(patch) : patch);
}

}  // namespace cordon
