#include "workspace/commits/return_refs.hpp"

#include <ctime>

#include "base/file.hpp"
#include "base/path.hpp"
#include "workspace/tree.hpp"

namespace cordon {
namespace {

constexpr const char* kStash = "refs/stash";
constexpr const char* kReason = "cordon: from the sandbox";

// Any other may change what git shows or does, as refs/replace does.
bool may_come_back(std::string_view name) {
  return name.starts_with("refs/heads/") || name.starts_with("refs/tags/") ||
         name.starts_with("refs/remotes/") || name.starts_with("refs/notes/");
}

// These belong to an operation in one checkout, and end with it.
bool is_transient(std::string_view name) {
  return name.starts_with("refs/bisect/") || name.starts_with("refs/rewritten/");
}

std::string without_refs(const std::string& name) { return name.substr(name.find('/') + 1); }

std::set<std::string> commits_of(const std::vector<StashEntry>& stash) {
  std::set<std::string> commits;
  for (const StashEntry& entry : stash) commits.insert(entry.commit);
  return commits;
}

}  // namespace

RefState RefState::read(const GitPlumbing& git) {
  RefState state{git.refs()};
  const auto top = state.refs.extract(kStash);
  if (!top) return state;
  const std::string log = git.attempt({"log", "-g", "--format=%H %gs", kStash, "--"}).out;
  for (const auto line : split(log, '\n')) {
    const size_t space = line.find(' ');
    if (space != top.mapped().size()) continue;
    state.stash.push_back(
        {std::string(line.substr(0, space)), std::string(line.substr(space + 1))});
  }
  if (state.stash.empty()) state.stash.push_back({top.mapped(), ""});
  return state;
}

std::string RefState::operator[](const std::string& name) const {
  const auto found = refs.find(name);
  return found == refs.end() ? "" : found->second;
}

Refs compare_refs(const RefState& before, const RefState& after) {
  Refs changed;
  for (const RefState* state : {&before, &after}) {
    for (const auto& [name, object] : state->refs) {
      if (before[name] != after[name] && !is_transient(name)) changed[name] = after[name];
    }
  }
  return changed;
}

RefReturn::RefReturn(GitPlumbing host, const std::string& run, std::string where,
                     std::set<std::string> unsound)
    : host_(std::move(host)),
      prefix_(concat("refs/cordon/", run, "/")),
      where_(std::move(where)),
      unsound_(std::move(unsound)) {}

Strings RefReturn::update(const Refs& wanted, const Refs& expected) const {
  const std::string none = host_.format().no_object();
  Strings names;
  for (const auto& ref : wanted) names.push_back(ref.first);
  return in_halves(names, [&](const Strings& part) {
    std::string orders;
    for (const auto& name : part) {
      const std::string& object = wanted.at(name);
      const auto old = expected.find(name);
      orders += concat("update ", name, kNul, object.empty() ? none : object, kNul,
                       old == expected.end() ? none : old->second, kNul);
    }
    const Strings arguments{"update-ref", "-m", kReason, "--no-deref", "-z", "--stdin"};
    return host_.attempt(arguments, orders).status == 0;
  });
}

void RefReturn::move_refs(const RefState& base, const RefState& left,
                          const std::set<std::string>& busy) {
  const RefState now{host_.refs()};
  Refs deletions, updates;
  const auto pass_over = [&](const std::string& name, const char* why) {
    const std::string cause = concat(quote(name), where_, why);
    if (left[name].empty()) return tell(cause + ", so it is not deleted");
    keep(without_refs(name), left[name], cause + ", so the command's version is kept as");
  };
  for (const auto& [name, object] : compare_refs(base, left)) {
    if (unsound_.contains(object) || (object.empty() && !may_come_back(name))) continue;
    if (!may_come_back(name)) {
      keep("other/" + without_refs(name), object,
           concat(quote(name), where_, " is no branch, tag or note, so it is kept as"));
      continue;
    }
    if (!base[name].empty()) replaced_.push_back(base[name]);
    if (object.empty() && !name.starts_with("refs/remotes/"))
      if_unreached_["deleted/" + without_refs(name)] = base[name];
    if (now[name] == object) continue;
    if (now[name] != base[name]) {
      pass_over(name, " has moved on the host");
    } else if (busy.contains(name)) {
      pass_over(name, " is in use on the host");
    } else {
      (object.empty() ? deletions : updates)[name] = object;
    }
  }
  // One step cannot both delete refs/heads/a and make refs/heads/a/b.
  for (const Refs* step : {&deletions, &updates}) {
    for (const auto& name : update(*step, base.refs)) pass_over(name, " cannot be set on the host");
  }
  write_kept_refs();
}

// The stash is a list, so what the command added goes on top of whatever the host has.
void RefReturn::move_stash(const RefState& base, const RefState& left) {
  if (base.stash == left.stash) return;
  const std::vector<StashEntry> now = RefState::read(host_).stash;
  const auto before = commits_of(base.stash), after = commits_of(left.stash);
  const auto on_host = commits_of(now);
  size_t remaining = now.size();
  for (size_t i = now.size(); i-- > 0;) {
    const std::string& commit = now[i].commit;
    if (!before.contains(commit) || after.contains(commit)) continue;
    const std::string entry = concat(kStash, "@{", i, "}");
    if (trim(host_.attempt({"rev-parse", "-q", "--verify", entry}).out) != commit) continue;
    replaced_.push_back(commit);
    host_.attempt(--remaining == 0
                      ? Strings{"update-ref", "--no-deref", "-d", kStash, commit}
                      : Strings{"reflog", "delete", "--updateref", "--rewrite", entry});
  }
  constexpr size_t kMostAdded = 1000, kLongestMessage = 1000;
  size_t added = 0;
  for (auto entry = left.stash.rbegin(); entry != left.stash.rend(); ++entry) {
    const std::string& commit = entry->commit;
    if (before.contains(commit) || on_host.contains(commit) || unsound_.contains(commit)) continue;
    if (++added > kMostAdded) break;  // the others are named in HEAD's reflog
    const std::string message = printable(entry->message.substr(0, kLongestMessage));
    if (host_
            .attempt({"update-ref", "--no-deref", "--create-reflog", "-m",
                      message.empty() ? kReason : message, kStash, commit})
            .status != 0) {
      keep(concat("stash/", added), commit,
           concat("the stash", where_, " cannot be set, so the command's entry is kept as"));
    }
  }
}

void RefReturn::keep_head(const std::string& commit) {
  if (!unsound_.contains(commit)) if_unreached_["detached/" + commit.substr(0, 12)] = commit;
}

void RefReturn::keep(const std::string& name, const std::string& object, const std::string& why) {
  kept_[prefix_ + name] = object;
  reasons_[prefix_ + name] = why;
}

void RefReturn::write_kept_refs() {
  if (kept_.empty()) return;
  const Strings failed = update(kept_, host_.refs());
  const std::set<std::string> missing(failed.begin(), failed.end());
  for (const auto& [name, object] : kept_) {
    if (missing.contains(name)) replaced_.push_back(object);
    tell(concat(reasons_[name], " ", missing.contains(name) ? object : name));
  }
  kept_.clear();
}

void RefReturn::keep_the_rest(const Strings& new_history, const std::string& reflog) {
  write_kept_refs();
  Strings revisions;
  for (const auto& ref : if_unreached_) revisions.push_back(ref.second + "^{commit}");
  for (const Strings* objects : {&new_history, &std::as_const(replaced_)}) {
    for (const auto& object : *objects) {
      if (!unsound_.contains(object)) revisions.push_back(object + "^{commit}");
    }
  }
  if (revisions.empty()) return;
  const auto commits = host_.look_up(revisions);
  const RefState now = RefState::read(host_);
  std::string question;
  for (const auto& commit : commits) question += commit.name.empty() ? "" : commit.name + "\n";
  for (const auto& ref : now.refs) question += concat("^", ref.second, "\n");
  for (const auto& entry : now.stash) question += concat("^", entry.commit, "\n");
  if (const std::string head = host_.head().commit; !head.empty()) question += "^" + head + "\n";
  const std::string listing =
      host_.run({"rev-list", "--reverse", "--parents", "--ignore-missing", "--stdin"}, question);
  std::set<std::string_view> unreached, parents;
  for (const auto line : split(listing, '\n')) {
    const auto words = split(line, ' ');
    unreached.insert(words.at(0));
    parents.insert(words.begin() + 1, words.end());
  }
  auto commit = commits.begin();
  for (const auto& [name, object] : if_unreached_) {
    if (!unreached.contains((commit++)->name)) continue;
    keep(name, object,
         name.starts_with("deleted/")
             ? concat("the command deleted ", quote(without_refs(name)), where_,
                      ", whose commits are kept as")
             : concat("the command's detached HEAD", where_, " is kept as"));
  }
  write_kept_refs();
  Strings tips;
  for (const auto line : split(listing, '\n')) {
    const std::string_view name = line.substr(0, line.find(' '));
    if (!parents.contains(name)) tips.emplace_back(name);
  }
  add_to_reflog(tips, reflog);
}

// No command of git's adds to a reflog without moving the ref. Git itself only appends to the file.
void RefReturn::add_to_reflog(const Strings& commits, const std::string& reflog) const {
  if (commits.empty()) return;
  if (host_.format().has_reftable) {
    for (const auto& commit : commits) {
      host_.run(
          {"update-ref", "--create-reflog", "-m", kReason, "refs/cordon/unreferenced", commit});
    }
    return;
  }
  const std::string head = host_.head().commit;
  std::string last = head.empty() ? host_.format().no_object() : head;
  std::string lines;
  const auto add = [&](const std::string& commit, const char* message) {
    lines += concat(last, " ", commit, " Cordon <cordon@localhost> ", time(nullptr), " +0000\t",
                    message, "\n");
    last = commit;
  };
  for (const auto& commit : commits) add(commit, "cordon: left without a ref in the sandbox");
  if (!head.empty()) add(head, kReason);
  make_folders(std::string(parent_path(reflog)), 0777);
  write_all(open_file(reflog, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0666).get(),
            lines);
}

void RefReturn::tell(const std::string& message) {
  constexpr size_t kMostTold = 20;
  if (++told_ <= kMostTold) say(message);
  if (told_ == kMostTold + 1) say(concat("and more; see git for-each-ref ", prefix_));
}

}  // namespace cordon
