#include "bwrap/tree.hpp"

#include <sched.h>

#include <climits>
#include <cstdio>

#include "base/path.hpp"
#include "bwrap/failure.hpp"
#include "confine/placement.hpp"
#include "confine/root.hpp"
#include "host/resolver.hpp"

namespace cordon::bwrap {
namespace {

// Those who get nothing of a file get nothing of the folders that are made for it.
mode_t parent_mode(mode_t mode) {
  return 0700 | ((mode & 0070) != 0 ? 0050 : 0) | ((mode & 0007) != 0 ? 0005 : 0);
}

std::string octal(mode_t mode) {
  std::array<char, 16> digits{};
  std::snprintf(digits.data(), digits.size(), "%#o", mode);
  return digits.data();
}

class Planner {
 public:
  explicit Planner(const Request& request) : request_(request) {}

  Plan plan() && {
    plan_.follows_host_mounts = true;
    for (const Operation& operation : request_.operations) add(operation);
    return std::move(plan_);
  }

 private:
  void put(const std::string& target, Action action, Placement::Need need, mode_t mode = 0755) {
    plan_.rules.push_back({target, std::move(action)});
    plan_.placements.push_back({need, mode, parent_mode_});
  }

  const HostPath& look_up(const std::string& source) {
    if (source.empty() || source.starts_with('/')) return resolver_.resolve(source);
    return resolver_.resolve("/proc/self/cwd", source);
  }

  const HostPath& find(const std::string& source) {
    const HostPath& found = look_up(source);
    if (!found.exists()) throw Failure("Can't find source path " + source, found.error);
    return found;
  }

  void bind(const std::string& source, const std::string& target, OperationKind kind) {
    const HostPath& found = find(source);
    put(target,
        Show{.source = found.real,
             .access = kind == kReadOnlyBind ? Access::kRead : Access::kWrite,
             .is_folder = found.is_folder(),
             .with_devices = kind == kDeviceBind},
        found.is_folder() ? Placement::kFolder : Placement::kFile, found.is_folder() ? 0755 : 0444);
  }

  void add_bind(const Operation& operation) {
    const std::string& source = operation.sources[0];
    if (operation.descriptor == INT_MAX) throw Failure("Can't find source path " + source, ENOENT);
    if (operation.optional && look_up(source).error == ENOENT) return;
    bind(source, operation.target, operation.kind);
    if (operation.descriptor >= 0) {
      put(operation.target, SameAs{operation.descriptor}, Placement::kExisting);
    }
  }

  void add_overlay(const Operation& operation) {
    Layers layers{.writable = operation.kind != kReadOnlyOverlay};
    for (const auto& source : operation.sources) layers.lower.push_back(find(source).real);
    if (operation.kind == kOverlay) {
      layers.work = layers.lower.back();
      layers.upper = layers.lower.end()[-2];
      layers.lower.resize(layers.lower.size() - 2);
    }
    std::reverse(layers.lower.begin(), layers.lower.end());
    put(operation.target, std::move(layers), Placement::kFolder);
  }

  void add_tmpfs(const std::string& target, mode_t mode, uint64_t size) {
    std::string options = "mode=" + octal(mode);
    if (size != 0) options += concat(",size=", size);
    if (request_.file_label) options += concat(",context=\"", *request_.file_label, "\"");
    put(target, NewFileSystem{"tmpfs", std::move(options)}, Placement::kFolder);
  }

  void add_proc(const std::string& target) {
    if (request_.unshares(CLONE_NEWPID) || request_.pidns) {
      put(target, OwnProcesses{}, Placement::kFolder);
    } else {
      bind("/proc", target, kBind);
    }
    put(target, GuardProc{}, Placement::kExisting);
  }

  void add_dev(const std::string& target) {
    add_tmpfs(target, 0755, 0);
    for (const char* name : {"/null", "/zero", "/full", "/random", "/urandom", "/tty"}) {
      bind(concat("/dev", name), target + name, kDeviceBind);
    }
    for (const auto& [name, to] : {std::pair("/stdin", "/proc/self/fd/0"),
                                   {"/stdout", "/proc/self/fd/1"},
                                   {"/stderr", "/proc/self/fd/2"},
                                   {"/fd", "/proc/self/fd"},
                                   {"/core", "/proc/kcore"},
                                   {"/ptmx", "pts/ptmx"}}) {
      put(target + name, Symlink{to}, Placement::kParent);
    }
    put(target + "/shm", Folder{}, Placement::kFolder);
    put(target + "/pts", OwnTerminals{}, Placement::kFolder);
    if (const char* terminal = ttyname(STDOUT_FILENO)) {
      bind(terminal, target + "/console", kDeviceBind);
    }
  }

  void add(const Operation& operation) {
    const auto& [kind, target, sources, descriptor, mode, size, optional] = operation;
    parent_mode_ = parent_mode(mode);
    switch (kind) {
      case kBind:
      case kReadOnlyBind:
      case kDeviceBind:
        return add_bind(operation);
      case kOverlay:
      case kTemporaryOverlay:
      case kReadOnlyOverlay:
        return add_overlay(operation);
      case kProc:
        return add_proc(target);
      case kDev:
        return add_dev(target);
      case kTmpfs:
        return add_tmpfs(target, mode, size);
      case kMqueue:
        return put(target, NewFileSystem{"mqueue", "", true}, Placement::kFolder);
      case kDir:
        return put(target, Folder{}, Placement::kFolder, mode);
      case kFile:
        return put(target, CopiedFile{descriptor, mode}, Placement::kParent);
      case kData:
      case kReadOnlyData:
        return put(target, CopiedMount{descriptor, mode, kind != kData}, Placement::kFile, 0444);
      case kSymlink:
        return put(target, ExactSymlink{sources[0]}, Placement::kParent);
      case kRemountReadOnly:
        return put(target, Seal{}, Placement::kExisting);
      case kChmod:
        return put(target, Chmod{mode}, Placement::kExisting);
    }
  }

  const Request& request_;
  Resolver resolver_;
  Plan plan_;
  mode_t parent_mode_ = 0755;
};

template <typename Kind>
const Kind* as(const Action& action) {
  return std::get_if<Kind>(std::get_if<Literal>(&action));
}

Failure explain(const Rule& rule, const PlacementError& error) {
  const std::string& target = rule.target;
  const auto* chmod = as<Chmod>(rule.action);
  switch (error.problem) {
    case PlacementError::kParents:
      return {"Can't mkdir parents for " + target, error.code()};
    case PlacementError::kCreate:
      return {(chmod ? "Can't open " : "Can't create file ") + target, error.code()};
    case PlacementError::kWrite:
      return {"Can't write data to file " + target, error.code()};
    case PlacementError::kIsSymlink:
      if (chmod) return {concat("Can't chmod ", octal(chmod->mode), " ", target), EOPNOTSUPP};
      if (!as<Folder>(rule.action)) {
        return Failure("Can't mount on symlink destination " + target);
      }
      [[fallthrough]];
    case PlacementError::kNotFolder:
      return Failure("Destination is not a directory " + target);
    case PlacementError::kNotFile:
      return Failure("Destination is not a file " + target);
    case PlacementError::kOtherSymlink:
      return Failure(
          concat("Can't make symlink at ", target, ": existing destination is ", error.found));
    case PlacementError::kNotSymlink:
      break;
  }
  return Failure(
      concat("Can't make symlink at ", target, ": destination exists and is not a symlink"));
}

Failure explain(const Rule& rule, int code) {
  const auto& [target, action, optional] = rule;
  if (const auto* bind = std::get_if<Show>(&action)) {
    return {concat("Can't bind mount ", bind->source, " on ", target), code};
  }
  if (const auto* system = as<NewFileSystem>(action)) {
    return {concat("Can't mount ", system->type, " on ", target), code};
  }
  if (const auto* chmod = as<Chmod>(action)) {
    return {concat("Can't chmod ", octal(chmod->mode), " ", target), code};
  }
  if (as<Layers>(action)) {
    return Failure(
        concat("Can't make overlay mount on ", target, ": ",
               code == ELOOP ? "Overlay directories may not overlap" : error_text(code)));
  }
  if (std::holds_alternative<Seal>(action) && code == EINVAL) {
    return Failure(concat("Can't remount readonly on ", target, ": Unable to find \"/newroot",
                          normal_path("/" + target), "\" in mount table"));
  }
  const char* act = std::holds_alternative<OwnProcesses>(action)   ? "mount proc on "
                    : std::holds_alternative<OwnTerminals>(action) ? "mount devpts on "
                    : as<ExactSymlink>(action)                     ? "make symlink at "
                    : as<CopiedFile>(action)                       ? "create file "
                    : std::holds_alternative<Seal>(action)         ? "remount readonly on "
                                                                   : "bind mount on ";
  return {concat("Can't ", act, target), code};
}

// What /proc/sys/net holds depends on the network of whoever looks it up.
bool may_depend_on_network(const Rule& rule) {
  const auto is_beneath_net = [](const std::string& path) {
    return contains(split(path, '/'), "net");
  };
  const auto* bind = std::get_if<Show>(&rule.action);
  return is_beneath_net(rule.target) || (bind && is_beneath_net(bind->source));
}

}  // namespace

void build_tree(const Request& request, const std::function<void()>& enter_network) {
  Plan plan = Planner(request).plan();
  const bool network_first =
      std::any_of(plan.rules.begin(), plan.rules.end(), may_depend_on_network);
  if (network_first) {
    enter_network();
    plan = Planner(request).plan();
  }
  RootBuilder root(plan);
  try {
    root.build();
  } catch (const PlacementError& error) {
    throw explain(plan.rules.at(root.steps_done()), error);
  } catch (const StageError& error) {
    throw explain(plan.rules.at(root.steps_done()), error.code());
  }
  root.enter();
  if (!network_first) enter_network();
}

}  // namespace cordon::bwrap
