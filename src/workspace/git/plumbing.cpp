#include "workspace/git/plumbing.hpp"

#include <array>
#include <cstdlib>

#include "base/file.hpp"
#include "base/path.hpp"
#include "base/poller.hpp"
#include "base/units.hpp"
#include "host/git/config.hpp"
#include "host/resolver.hpp"
#include "workspace/copy/files.hpp"
#include "workspace/interruption.hpp"

namespace cordon {
namespace {

// A FIFO in place of any file that git reads would stop it for good.
constexpr int kGitPatienceMs = 120'000;
constexpr int kSignalCheckMs = 50;

constexpr const char* kSettings =
    "[core]\nbare = false\nfsmonitor = false\nhooksPath = /dev/null\nsplitIndex = false\n"
    "untrackedCache = false\ncommitGraph = false\nmultiPackIndex = false\nprotectHFS = true\n"
    "bigFileThreshold = 64m\nwarnAmbiguousRefs = false\nfilesRefLockTimeout = "
    "1000\npackedRefsTimeout = 3000\n"
    "[index]\nthreads = 1\n[pack]\nuseBitmaps = false\nwindowMemory = 256m\nthreads = 2\n";

}  // namespace

GitFormat GitFormat::read(const std::string& config) {
  const GitConfig parsed = parse_git_config(read_if_regular(config).value_or(""));
  const auto value = [&](std::string_view section, std::string_view key) {
    const Strings values = parsed.values(section, key);
    return values.empty() ? "" : lowercase(values.back());
  };
  GitFormat format{value("extensions", "objectformat") == "sha256",
                   value("extensions", "refstorage") == "reftable",
                   value("core", "sparsecheckout") == "true", value("core", "sharedrepository")};
  if (format.sharing.find_first_not_of("01234567abcdefghijklmnopqrstuvwxyz") != std::string::npos)
    format.sharing.clear();
  return format;
}

std::string GitFormat::config() const {
  return concat("[core]\nrepositoryformatversion = 1\n",
                sharing.empty() ? "" : concat("sharedRepository = ", sharing, "\n"),
                "[extensions]\n", is_sha256 ? "objectformat = sha256\n" : "",
                has_reftable ? "refstorage = reftable\n" : "");
}

GitPlumbing::GitPlumbing(const GitFormat& format, const std::string& scratch,
                         const std::string& workspace)
    : format_(format), scratch_(scratch), folder_(tree()) {
  const auto git = find_host_program("git", workspace);
  if (!git) throw Refusal("git is not installed", "install it: sudo apt install git");
  program_ = *git;
  for (const char* name : {"/refs", "/objects", "/tree"}) make_folders(scratch + name);
  create_file(scratch + "/HEAD", 0600, "ref: refs/heads/main\n");
  create_file(scratch + "/config", 0600, format.config() + kSettings);
  // Git takes its config and its hooks from GIT_COMMON_DIR, but its refs from GIT_DIR.
  environment_ = {{"GIT_DIR", scratch},
                  {"GIT_COMMON_DIR", scratch},
                  {"GIT_WORK_TREE", tree()},
                  {"GIT_CONFIG_NOSYSTEM", "1"},
                  {"GIT_ATTR_NOSYSTEM", "1"},
                  {"GIT_NO_REPLACE_OBJECTS", "1"},
                  {"GIT_ALLOW_PROTOCOL", ""},
                  {"GIT_LITERAL_PATHSPECS", "1"},
                  // Without this, glibc returns each object's zlib memory to the kernel.
                  {"MALLOC_TOP_PAD_", "4194304"},
                  {"GIT_COMMITTER_NAME", "Cordon"},
                  {"GIT_COMMITTER_EMAIL", "cordon@localhost"}};
}

GitPlumbing GitPlumbing::with(const std::string& variable, const std::string& value) const {
  GitPlumbing other = *this;
  other.environment_[variable] = value;
  return other;
}

GitPlumbing GitPlumbing::with_objects(const std::string& own, const Strings& borrowed) const {
  Strings quoted;
  for (const auto& folder : borrowed) quoted.push_back(c_quoted(folder));
  return with("GIT_OBJECT_DIRECTORY", own)
      .with("GIT_ALTERNATE_OBJECT_DIRECTORIES", join(quoted, ":"));
}

GitPlumbing GitPlumbing::with_tree(const std::string& tree, const std::string& folder) const {
  GitPlumbing other = with("GIT_WORK_TREE", tree);
  other.folder_ = folder;
  return other;
}

HostCommand GitPlumbing::command(const Strings& arguments) const {
  HostCommand command{{program_}};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  for (const auto& [name, value] : environment_) {
    command.environment.push_back(concat(name, "=", value));
  }
  command.folder = folder_;
  return command;
}

Captured GitPlumbing::attempt(const Strings& arguments, std::string_view input) const {
  return attempt_command(command(arguments), input);
}

Captured GitPlumbing::attempt_command(const HostCommand& command, std::string_view input) {
  Captured ended = capture(command, input);
  const auto says = [&](std::string_view words) {
    return ended.status != 0 && ended.err.find(words) != std::string::npos;
  };
  if (says(error_text(ENOSPC)) || says("Out of diskspace") || says(error_text(EDQUOT)))
    throw SystemError("write git's data", says(error_text(EDQUOT)) ? EDQUOT : ENOSPC);
  return ended;
}

std::string GitPlumbing::run(const Strings& arguments, std::string_view input) const {
  Captured ended = attempt(arguments, input);
  if (ended.status == 0) return std::move(ended.out);
  throw GitFailed(concat("git ", arguments.at(0), " ended with status ", ended.status, ": ",
                         quote(trim(ended.err))),
                  "see what git fsck says of the repository");
}

GitOutput GitPlumbing::start(const Strings& arguments, int input) const {
  HostCommand started = command(arguments);
  if (input >= 0) started.descriptors[0] = input;
  return {std::move(started), arguments.at(0), /*is_untrusted=*/folder_ != tree()};
}

Refs GitPlumbing::refs() const {
  Refs refs;
  const std::string listing = run({"for-each-ref", "--format=%(objectname) %(refname) %(symref)"});
  for (const auto line : split(listing, '\n')) {
    if (const auto words = split(line, ' '); words.size() == 2) refs.emplace(words[1], words[0]);
  }
  return refs;
}

GitHead GitPlumbing::head() const {
  return {std::string(trim(attempt({"symbolic-ref", "-q", "HEAD"}).out)),
          std::string(trim(attempt({"rev-parse", "-q", "--verify", "HEAD"}).out))};
}

std::vector<GitPlumbing::Object> GitPlumbing::look_up(const Strings& revisions) const {
  std::vector<Object> objects;
  if (revisions.empty()) return objects;
  const std::string listing = run({"cat-file", "--buffer", "--batch-check"}, as_lines(revisions));
  for (const auto line : split(listing, '\n')) {
    const auto words = split(line, ' ');
    objects.push_back(words.size() == 3 ? Object{std::string(words[0]), std::string(words[1])}
                                        : Object());
  }
  objects.resize(revisions.size());
  return objects;
}

void take_no_git_from(const std::string& workspace) {
  const char* search_path = std::getenv("PATH");
  Resolver resolver;
  const auto is_inside = [&](const std::string& path) {
    return is_within(normal_path(path), workspace) ||
           is_within(resolver.resolve(path).real, workspace);
  };
  Strings others;
  for (const auto entry : split(search_path ? search_path : "", ':')) {
    const std::string folder(entry);
    if (folder.starts_with('/') && !is_inside(folder) && !is_inside(folder + "/git"))
      others.push_back(folder);
  }
  check(setenv("PATH", join(others, ":").c_str(), 1), "set PATH");
}

std::string c_quoted(std::string_view path) {
  std::string quoted = "\"";
  for (const char byte : path) {
    const int code = static_cast<uint8_t>(byte);
    if (code < ' ' || code > '~') {
      quoted += concat("\\", code >> 6, code >> 3 & 7, code & 7);
      continue;
    }
    if (byte == '"' || byte == '\\') quoted += '\\';
    quoted += byte;
  }
  return quoted + "\"";
}

std::string as_lines(const Strings& items, std::string_view prefix) {
  std::string text;
  for (const auto& item : items) text += concat(prefix, item, "\n");
  return text;
}

Strings in_halves(const Strings& items, const std::function<bool(const Strings&)>& work) {
  constexpr int kMostFailures = 100;
  const uint64_t deadline_ms = monotonic_ms() + 300'000;
  Strings failed;
  std::vector<Strings> pending{items};
  for (int failures = 0; !pending.empty();) {
    const Strings part = std::move(pending.back());
    pending.pop_back();
    if (part.empty() || (failures < kMostFailures && work(part))) continue;
    failures = monotonic_ms() < deadline_ms ? failures + 1 : kMostFailures;
    if (failures >= kMostFailures || part.size() == 1) {
      failed.insert(failed.end(), part.begin(), part.end());
      continue;
    }
    const auto middle = part.begin() + static_cast<ptrdiff_t>(part.size() / 2);
    pending.emplace_back(middle, part.end());
    pending.emplace_back(part.begin(), middle);
  }
  return failed;
}

GitOutput::GitOutput(HostCommand command, std::string name, bool is_untrusted)
    : name_(std::move(name)), is_untrusted_(is_untrusted), errors_(memory_file()) {
  Pipe pipe = make_pipe();
  command.descriptors.insert({{1, pipe.write.get()}, {2, errors_.get()}});
  child_ = spawn(command);
  output_ = std::move(pipe.read);
}

bool GitOutput::read_more() {
  if (!output_) return false;
  bool is_ready = false;
  for (int silent_ms = 0; !is_ready; silent_ms += kSignalCheckMs) {
    if (is_untrusted_ && silent_ms >= kGitPatienceMs) {
      throw Refusal(concat("git ", name_, " has been silent for two minutes"),
                    "see whether a FIFO has taken the place of one of git's files");
    }
    is_ready = readable_within(output_.get(), kSignalCheckMs);
    stop_if_asked();
  }
  std::array<char, 65536> piece;
  const size_t got = check(retry([&] { return read(output_.get(), piece.data(), piece.size()); }),
                           "read from git");
  buffer_.erase(0, std::exchange(taken_, 0)).append(piece.data(), got);
  if (got > 0) return true;
  output_.reset();
  const int status = child_.wait_for_exit_code();
  if (status == 0) return false;
  check(lseek(errors_.get(), 0, SEEK_SET), "read from git");
  throw GitFailed(concat("git ", name_, " ended with status ", status, ": ",
                         quote(trim(read_all(errors_.get())))),
                  is_untrusted_ ? "see what git status and git fsck say of the repository"
                                : "cordon apply does without git");
}

std::string_view GitOutput::take(size_t bytes) {
  while (held() < bytes && read_more()) {
  }
  const std::string_view piece = std::string_view(buffer_).substr(taken_, bytes);
  taken_ += piece.size();
  return piece;
}

std::string_view GitOutput::take_until(char terminator) {
  for (size_t searched = 0;;) {
    const size_t end = buffer_.find(terminator, taken_ + searched);
    if (end != std::string::npos) return take(end - taken_ + 1);
    searched = held();
    if (!read_more()) return take(held());
  }
}

}  // namespace cordon
