#pragma once

#include <sys/types.h>

#include <ctime>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/text.hpp"
#include "host/git/contents.hpp"
#include "policy/policy.hpp"

// Rules say what the command may do with each path. The native backend enforces them with mounts,
// and each other backend in its own way.
//
// A rule covers its target and everything beneath it, until a later rule says otherwise. Targets
// are paths inside the sandbox, and sources are paths on the host. Neither has a symlink in it, and
// no backend follows one, so a symlink that is swapped in after planning fails the run.
namespace cordon {

enum class Access { kRead, kWrite, kDevice };

// The command sees this host file or folder, with the mounts beneath it.
struct Show {
  std::string source;
  Access access = Access::kRead;
  bool is_folder = true;
  std::optional<Identity> acts_as;  // the command has this user's rights to the files
};
// The command may read those files of this host folder that every user may read.
struct ShowPublic {
  std::string source;
};
// The command sees this host folder and may write to it, but the host's folder does not change.
struct CopyOnWrite {
  std::string source;
  std::optional<Identity> acts_as;
  // This folder is above `source`, on the same file system. An overlay is slow to make, so rules
  // with the same base share one. The rest of the base is not shown.
  std::string base;
  std::string layers;     // as in Substitutes
  bool required = false;  // if false, a backend may show the folder read-only instead
};
// The command gets an empty, writable folder that lasts as long as the sandbox.
struct Private {
  mode_t mode = 0755;
  std::optional<uint64_t> size;
};
// The command gets a /proc that lists only the sandbox's processes.
struct OwnProcesses {
  bool hide_keys = false;  // /proc/keys names every key of the uid
};
// The command gets a /dev/pts that holds only the sandbox's terminals.
struct OwnTerminals {};
// A folder, a file or a symlink that Cordon lays on an image.
struct ScaffoldEntry {
  std::string path;
  mode_t mode = 0;   // with its type
  std::string text;  // a file's content, or where a symlink leads
  std::optional<timespec> modified;
};
// The command sees an image: its layers, with the scaffold on top.
struct ImageLayers {
  std::string store;
  Strings trees;                        // relative to `store`; the top one is first
  std::vector<ScaffoldEntry> scaffold;  // parents come before their children
  std::string changes;                  // as Substitutes::root; empty: the image is read-only
  std::optional<Identity> acts_as;
};
// The target is a symlink, unless something is there already.
struct Symlink {
  std::string to;
};
// The target is a read-only file with this content, whatever the host has there.
struct Generate {
  std::string content;
  // If set, the target is in a private folder and is an ordinary file with this mode instead.
  mode_t mode = 0;
};
// The target can be neither read nor changed. It looks empty.
struct Hide {};
// The target still shows what it did, but cannot be renamed or removed.
struct Protect {
  bool read_only = true;  // it cannot be written either
};
// The command may read only these entries of the host's git folder `source`, and none that git
// adds there later. A Seal follows.
struct GitView {
  std::string source;
  std::optional<Identity> acts_as;
  std::vector<GitEntry> entries;
};
// These folders and symlinks beneath the target cannot be renamed or removed. The deepest is first.
struct Pin {
  Strings folders;
};
// The folder that an earlier rule made at the target becomes read-only. What other rules show
// beneath it keeps its own access.
struct Seal {
  bool hides = true;  // it takes the place of a host folder that is hidden but for those rules
};

using Action = std::variant<Show, ShowPublic, CopyOnWrite, Private, OwnProcesses, OwnTerminals,
                            Symlink, Generate, Hide, Protect, GitView, Pin, Seal, ImageLayers>;

struct Rule {
  std::string target;
  Action action;
  bool optional = false;  // skipped if the path is gone or out of reach when the rule is applied
};

// Changes each path inside the sandbox that the rule names.
void move_rule(Rule& rule, const std::function<std::string(const std::string&)>& new_place);
// Restores the order of rules that have moved. Seals come last.
void sort_parents_first(std::vector<Rule>& rules);

template <typename... Kinds>
bool is_one_of(const Action& action) {
  return (std::holds_alternative<Kinds>(action) || ...);
}

template <typename Reader, typename Kind>
concept Applies = requires(Reader& reader, const std::string& target, const Kind& action) {
  reader.apply(target, action);
};
template <typename Reader, typename... Kinds>
std::bool_constant<(Applies<Reader, Kinds> && ...)> applies_each(const std::variant<Kinds...>&);

// A backend has an apply(target, action) for each kind of action, and none that takes any type.
// So a new kind of rule does not compile until every backend says what it does about it.
struct UnknownAction {};
template <typename Reader>
concept RuleReader =
    decltype(applies_each<Reader>(Action()))::value && !Applies<Reader, UnknownAction>;

template <RuleReader Reader>
void apply_rule(Reader& reader, const Rule& rule) {
  std::visit([&](const auto& action) { reader.apply(rule.target, action); }, rule.action);
}

}  // namespace cordon
