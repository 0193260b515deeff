#include "workspace/changes/changes_folder.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/scratch.hpp"
#include "workspace/changes/changes.hpp"
#include "workspace/changes/keep.hpp"
#include "workspace/changes/kept_commits.hpp"
#include "workspace/copy/workspace_copy.hpp"
#include "workspace/interruption.hpp"
#include "workspace/locks.hpp"

namespace cordon {
namespace {

constexpr const char* kNote = "unfinished";  // in the folder of the changes
constexpr const char* kRecord = "record";    // in the scratch folder
constexpr std::string_view kRecordHeader = "cordon-copy 1";

[[noreturn]] void refuse_taken(const std::string& path, std::string_view option) {
  throw Refusal(concat(option, ": another run is using ", quote(path)), "name a new folder");
}

Fd claim_empty_folder(const std::string& path, std::string_view option) {
  make_folders(path, 0777);
  Fd folder = open_file(path, O_RDONLY | O_DIRECTORY);
  check(faccessat(folder.get(), ".", W_OK, 0), "write", path);
  // Where locks do not work, the note alone tells that the folder is taken.
  if (!lock_folder(folder)) refuse_taken(path, option);
  const Strings names = list_folder(".", folder.get());
  if (contains(names, kNote)) {
    throw Refusal(concat(option, ": ", quote(path), " has the work of a run that did not finish"),
                  concat("see it with cordon diff ", shell_quote(path), ", or name a new folder"));
  }
  if (!names.empty()) {
    throw Refusal(concat(option, ": ", quote(path), " is not empty"),
                  "remove it, or name a new folder");
  }
  return folder;
}

void write_note(const Fd& folder, const std::string& scratch) {
  const Fd note = open_file(kNote, O_WRONLY | O_CREAT | O_EXCL, 0666, folder.get());
  try {
    write_all(note.get(), scratch + "\n");
  } catch (const SystemError&) {
    unlinkat(folder.get(), kNote, 0);
    throw;
  }
}

// This folder takes the changes if their own folder cannot. No sweep removes it.
std::string spare_folder(std::string_view scratch) {
  return concat(scratch_root(), "/changes-", scratch.substr(scratch.rfind('-') + 1));
}

// Returns whether the copy has work that the changes lack.
bool name_left_out(const Omissions& omitted, const TreeCopy& copy) {
  constexpr size_t kMostNamed = 20;
  size_t named = 0;
  bool has_work = false;
  for (const auto& [path, why] : omitted) {
    if (named++ < kMostNamed) say(concat("--changes leaves out ", quote(path), ": ", why));
    has_work = has_work || !std::string_view(why).starts_with(kOnlyMode);
  }
  if (named > kMostNamed) say(concat("and ", named - kMostNamed, " more"));
  if (has_work) say(concat("what the command wrote there stays in ", copy.upper(), " for a week"));
  return has_work;
}

// Keeps the changes in `folder` and returns nothing, or else in the spare folder and returns why.
std::string keep_somewhere(TreeCopy& copy, const StartState& start, const std::string& scratch,
                           const Fd& folder) {
  std::string failure = folder ? "" : "it has been removed or taken";
  Omissions omitted;
  try {
    if (folder) omitted = keep_changes(copy, start, folder.get());
  } catch (const SystemError& error) {
    failure = error.what();
  }
  if (!failure.empty()) {
    const std::string spare = spare_folder(scratch);
    make_folders(spare);
    try {
      omitted = keep_changes(copy, start, open_file(spare, O_RDONLY | O_DIRECTORY).get());
    } catch (...) {
      rmdir(spare.c_str());
      throw;
    }
  }
  const std::string link = join_path(scratch, kWantedBy);
  unlink(link.c_str());
  if (name_left_out(omitted, copy) && symlink("nothing", link.c_str()) < 0) {
    say(concat("it cannot stay after all: ", error_text(errno)));
  }
  if (failure.empty()) unlinkat(folder.get(), kNote, 0);
  return failure;
}

void transfer(Archive& archive, StartState& start) {
  std::string header(kRecordHeader);
  archive.transfer(header);
  if (header != kRecordHeader) {
    throw Refusal("the run was started by another version of Cordon", "use that version");
  }
  archive.transfer(start.workspace, start.time_ns, start.folders, start.skipped,
                   start.mount_points);
}

// Git's data is no part of the changes, whatever its folder is called. Nor is what the command was
// not shown as it is: a rebuilt config, or a closed folder.
Paths git_data(const HostFacts& facts, const std::string& workspace) {
  Paths paths(facts.git.found_closed.begin(), facts.git.found_closed.end());
  for (const HostPath& folder : facts.git.folders) add_if_within(paths, folder.real, workspace);
  for (const auto& cleaned : facts.git.cleaned) add_if_within(paths, cleaned.first, workspace);
  return paths;
}

// Holds a run's copy. If it has a folder for the changes, it keeps them there at the end.
class CopyOwner : public Extension {
 public:
  CopyOwner(HostFacts& facts, bool may_layer, const std::string& changes)
      : folder_(changes.empty() ? Fd() : open_result_folder(changes, "--changes", facts)),
        path_(folder_ ? facts.hidden.back().real : ""),
        start_(folder_ && facts.workspace ? read_start_state(facts.workspace->real) : StartState()),
        copy_(facts, {.may_layer = may_layer}) {}
  CopyOwner(const CopyOwner&) = delete;
  CopyOwner& operator=(const CopyOwner&) = delete;

  // A run that ends in an error is not finished, though its command may have done its work.
  ~CopyOwner() override {
    if (!awaits_changes_) return;
    try {
      Outcome outcome = Exited{0};
      keep(outcome);
      if (const auto* failed = std::get_if<BackendFailed>(&outcome)) say(failed->reason);
      vacate_if_unchanged();
    } catch (const std::exception& error) {
      say(error.what());
    }
  }

  std::vector<std::unique_ptr<Extension>> lend(HostFacts& facts) {
    auto extensions = copy_.lend(facts);
    if (!folder_) return extensions;
    start_.skipped = git_data(facts, start_.workspace);
    for (const auto& point : mount_points_in_workspace(facts)) {
      for (std::string_view path = point; !path.empty() && !copy_.tree().locate(path);
           path = folder_of(path)) {
        start_.mount_points.emplace(path);
      }
    }
    record_start();
    awaits_changes_ = true;
    return extensions;
  }

  void finish(Receipt& receipt) override {
    if (!awaits_changes_ || std::holds_alternative<Refused>(receipt.outcome)) return;
    awaits_changes_ = false;
    keep(receipt.outcome);
  }

 private:
  // Writes what another process needs to keep the changes, should this one be killed.
  void record_start() {
    Archive archive;
    transfer(archive, start_);
    copy_.tree().transfer(archive);
    create_file(join_path(scratch_, kRecord), 0600, archive.text());
    try {
      write_note(folder_, scratch_);
    } catch (const SystemError& error) {
      if (error.code() == EEXIST) refuse_taken(path_, "--changes");
      throw Refusal(concat("--changes: ", error.what()), "name a folder on a disk that has room");
    }
    if (symlink(join_path(path_, kNote).c_str(), join_path(scratch_, kWantedBy).c_str()) < 0) {
      const int code = errno;
      unlinkat(folder_.get(), kNote, 0);
      throw SystemError("prepare to keep the changes", code);
    }
  }

  // The host may have renamed, emptied or removed the folder.
  void find_again() {
    try {
      if (const auto now = current_path(folder_.get())) {
        if (*now != path_) say(concat("the folder of the changes has moved to ", quote(*now)));
        path_ = *now;
      } else {
        folder_.reset();
        if (!Resolver().resolve(path_).links.empty()) return;
        folder_ = claim_empty_folder(path_, "--changes");
        say(concat(quote(path_), " was removed during the run, and has been made again"));
      }
      if (!path_exists(kNote, folder_.get())) write_note(folder_, scratch_);
    } catch (const std::runtime_error&) {
      // The spare folder takes the changes if this one cannot.
    }
  }

  // Tells the user, and the outcome, of anything that has not gone as asked.
  void keep(Outcome& outcome) {
    const auto advice = [&] {
      const bool has_note = folder_ && faccessat(folder_.get(), kNote, R_OK, 0) == 0;
      return concat("the work is not lost: cordon diff ", shell_quote(has_note ? path_ : scratch_),
                    " finishes keeping it");
    };
    try {
      // The grace time keeps a second Ctrl-C from stopping what is nearly done.
      const Interruptible work(kGraceMs);
      find_again();
      const std::string failure = keep_somewhere(copy_.tree(), start_, scratch_, folder_);
      if (failure.empty()) return;
      outcome = BackendFailed{concat(quote(path_), " could not take the changes (", failure,
                                     "); see them with cordon diff ", spare_folder(scratch_))};
    } catch (const Interrupted& interrupted) {
      say(concat("--changes stopped, since ", interrupted.what(), "; ", advice()));
      outcome = Cancelled{interrupted.signal};
    } catch (const std::runtime_error& error) {
      outcome = BackendFailed{concat(error.what(), "; ", advice(), ", once that is put right")};
    }
  }

  // Empties the folder if there were no changes, since the command may not have started.
  void vacate_if_unchanged() const {
    if (!folder_ || !path_exists(kChangesIndex, folder_.get())) return;
    if (!KeptChanges(path_).changes().list.empty() || path_exists(kChangesCommits, folder_.get()))
      return;
    for (const char* name : {kChangesIndex, kChangesContents}) remove_tree(name, folder_.get());
  }

  Fd folder_;
  std::string path_;
  StartState start_;
  WorkspaceCopy copy_;
  const std::string scratch_ = copy_.scratch().path();
  bool awaits_changes_ = false;
};

}  // namespace

Fd open_result_folder(const std::string& path, std::string_view option, HostFacts& facts) try {
  if (facts.workspace && Resolver().resolve(path).escapes(facts.workspace->real)) {
    throw Refusal(concat(option, ": ", quote(path), " leaves the workspace through a symlink"),
                  "name the real path");
  }
  Fd folder = claim_empty_folder(path, option);
  facts.hidden.push_back(Resolver().resolve(path));
  return folder;
} catch (const SystemError& error) {
  throw Refusal(concat(option, ": ", error.what()), "name a folder that you can write");
}

std::vector<std::unique_ptr<Extension>> copy_for_run(HostFacts& facts, bool may_layer,
                                                     const std::string& changes) {
  auto owner = std::make_unique<CopyOwner>(facts, may_layer, changes);
  auto extensions = owner->lend(facts);
  extensions.push_back(std::move(owner));
  return extensions;
}

std::string find_changes(const std::string& folder, const std::string& near) {
  const auto is_kept_in = [](const std::string& path) {
    return path_exists(join_path(path, kChangesIndex));
  };
  if (is_kept_in(folder)) return folder;
  // The folder may have come from anyone, so its note gives no more than a name.
  const bool is_scratch = parent_path(folder) == scratch_root();
  const std::string note =
      is_scratch ? folder : read_if_regular(join_path(folder, kNote)).value_or("");
  const std::string_view name = base_name(trim(note));
  if (!is_random_name(name)) return folder;
  const std::string scratch = join_path(private_scratch_root(), name);
  const Fd lock(open(scratch.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  // The processes of a run that was just killed take a moment to end.
  if (!lock_folder(lock, /*patience_ms=*/2000)) {
    throw Refusal(concat("the run that writes ", quote(folder), " has not ended"), "wait for it");
  }
  const std::string spare = spare_folder(scratch);
  if (is_kept_in(folder) || is_kept_in(spare)) return is_kept_in(folder) ? folder : spare;
  if (!lock || !path_exists(kWantedBy, lock.get())) {
    throw Refusal(concat("the run of ", quote(folder), " did not finish, and ", quote(scratch),
                         " does not have its copy"),
                  "do this as the user who started it, on the same machine");
  }
  const std::string text = read_all(open_file(kRecord, O_RDONLY, 0, lock.get()).get(), SIZE_MAX);
  Archive archive(text);
  StartState start{};
  transfer(archive, start);
  TreeCopy copy(archive, near);
  const Fd opened = is_scratch ? Fd() : open_file(folder, O_RDONLY | O_DIRECTORY);
  const bool is_in_place = keep_somewhere(copy, start, scratch, opened).empty();
  if (!path_exists(kWantedBy, lock.get())) remove_leftover(scratch);
  say(concat("the run did not finish; what it had changed by then is now kept in ",
             quote(is_in_place ? folder : spare)));
  return is_in_place ? folder : spare;
}

}  // namespace cordon
