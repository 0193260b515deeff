#include <sched.h>

#include <climits>
#include <cstdio>

#include "base/file.hpp"
#include "base/path.hpp"
#include "bwrap/failure.hpp"
#include "bwrap/placement.hpp"
#include "bwrap/sandbox.hpp"
#include "confine/mount_api.hpp"
#include "confine/root.hpp"
#include "host/resolver.hpp"

namespace cordon::bwrap {
namespace {

using enum Placement::Need;

constexpr uint64_t kUntrusted = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;

// One change to the new root. An option makes one or more.
struct Step {
  Placement place;
  std::string failure;  // completes "Can't ..." if a call fails
  // It is given the path that reach_target() returns.
  std::function<void(const std::string& path)> run;
  std::string source;                  // of a bind mount
  std::map<int, std::string> reasons;  // by errno, where bubblewrap has words of its own
};

// Those who get nothing of a file get nothing of the folders that are made for it.
mode_t parent_mode(mode_t mode) {
  return 0700 | ((mode & 0070) != 0 ? 0050 : 0) | ((mode & 0007) != 0 ? 0005 : 0);
}

std::string octal(mode_t mode) {
  std::array<char, 16> digits{};
  std::snprintf(digits.data(), digits.size(), "%#o", mode);
  return digits.data();
}

std::string name_in_parent(const std::string& path) {
  return path == "/" ? "." : std::string(base_name(path));
}

void copy_data(const Operation& operation, const Fd& file) try {
  for (std::string part; !(part = read_all(operation.descriptor, size_t{1} << 20)).empty();) {
    write_all(file.get(), part);
  }
} catch (const SystemError& error) {
  throw Failure("Can't write data to file " + operation.target, error.code());
}

// What /proc/sys/net holds depends on the network of whoever looks it up.
bool may_depend_on_network(const Step& step) {
  return contains(split(step.place.target, '/'), "net") || contains(split(step.source, '/'), "net");
}

// It lists all steps before it runs any, so that each source is found in the host's tree as it was.
class TreeBuilder : RootBuilder {
 public:
  TreeBuilder(const Plan& empty, const Request& request)
      : RootBuilder(empty, MS_SLAVE), request_(request) {}

  void build_and_enter(const std::function<void()>& enter_network) {
    list_steps();
    const bool network_first = std::ranges::any_of(steps_, may_depend_on_network);
    if (network_first) {
      enter_network();
      list_steps();
    }
    make_staging();
    for (const Step& step : steps_) run_step(step);
    enter();
    if (!network_first) enter_network();
  }

 private:
  void run_step(const Step& step) try {
    step.run(reach_target(root_.get(), step.place));
  } catch (const SystemError& error) {
    const auto reason = step.reasons.find(error.code());
    if (reason == step.reasons.end()) throw Failure("Can't " + step.failure, error.code());
    throw Failure(concat("Can't ", step.failure, ": ", reason->second));
  }

  void list_steps() {
    steps_.clear();
    resolver_ = Resolver();
    for (const Operation& operation : request_.operations) add(operation);
  }

  // `action` and the target complete "Can't ...".
  Step& put(std::string_view action, Placement place, decltype(Step::run) run) {
    place.parent_mode = parent_mode_;
    std::string failure = concat(action, " ", place.target);
    return steps_.emplace_back(Step{std::move(place), std::move(failure), std::move(run)});
  }

  void add(const Operation& operation) {
    const std::string& target = operation.target;
    parent_mode_ = parent_mode(operation.mode);
    switch (operation.kind) {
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
        return add_tmpfs(target, operation.mode, operation.size);
      case kMqueue:
        put("mount mqueue on", {target, kFolderTarget},
            [this](const std::string& path) { mount_new(path, "mqueue", 0, ""); });
        return;
      case kDir:
        return add_folder(target, operation.mode);
      case kFile:
        return add_file(operation);
      case kData:
      case kReadOnlyData:
        return add_data(operation);
      case kSymlink:
        return add_symlink(operation);
      case kRemountReadOnly:
        return add_remount(target);
      case kChmod:
        return add_chmod(target, operation.mode);
    }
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
    const uint64_t attributes = kind == kDeviceBind     ? MOUNT_ATTR_NOSUID
                                : kind == kReadOnlyBind ? kUntrusted | MOUNT_ATTR_RDONLY
                                                        : kUntrusted;
    const auto run = [this, &found, attributes](const std::string& path) {
      mount_over(path, clone_source(found.real, attributes, {}));
    };
    const Placement place{target, found.is_folder() ? kFolderTarget : kFileTarget};
    put(concat("bind mount ", found.real, " on"), place, run).source = found.real;
  }

  void add_bind(const Operation& operation) {
    const std::string& source = operation.sources[0];
    if (operation.descriptor == INT_MAX) throw Failure("Can't find source path " + source, ENOENT);
    if (operation.optional && look_up(source).error == ENOENT) return;
    bind(source, operation.target, operation.kind);
    if (operation.descriptor < 0) return;
    // The descriptor's path may have come to name another file.
    put("bind mount on", {operation.target, kExistingTarget}, [&](const std::string& path) {
      const struct stat wanted = status_of(operation.descriptor);
      const struct stat found = status_of(find_target(path).get());
      if (wanted.st_dev != found.st_dev || wanted.st_ino != found.st_ino) {
        throw SystemError("bind a descriptor", ESTALE);
      }
    });
  }

  // This uses mount(2), because the newer calls take no option that is longer than 255 bytes.
  void mount_new(const std::string& path, const char* type, int flags, const std::string& options) {
    const bool is_root = path == "/";
    const std::string staged = is_root ? stage_folder(0755) : "";
    const Fd point = is_root ? open_exact(staging(), staged) : find_target(path);
    check(mount(type, descriptor_path(point.get()).c_str(), type, flags, options.c_str()), "mount");
    if (is_root) mount_over(path, clone_tree(staging(), staged.c_str()));
  }

  // A writable overlay's last two folders are the upper one and the one for work. An empty name
  // stands for a new folder in memory.
  void mount_overlay(const std::string& path, const Strings& folders, bool writable) {
    std::vector<Fd> opened;
    Strings layers;
    for (const auto& folder : folders) {
      opened.push_back(folder.empty() ? open_exact(staging(), stage_folder(0755))
                                      : open_exact(AT_FDCWD, folder));
      layers.insert(layers.begin(), descriptor_path(opened.back().get()));
    }
    std::string options = "userxattr,";
    if (writable) {
      options += concat("upperdir=", layers[1], ",workdir=", layers[0], ",");
      layers.erase(layers.begin(), layers.begin() + 2);
    }
    options += "lowerdir=" + join(layers, ":");
    // The kernel would cut it short, and leave layers out.
    if (options.size() >= 4096) throw SystemError("mount overlay", E2BIG);
    mount_new(path, "overlay", MS_NOSUID | MS_NODEV, options);
  }

  void add_overlay(const Operation& operation) {
    Strings folders;
    for (const auto& source : operation.sources) folders.push_back(find(source).real);
    if (operation.kind == kTemporaryOverlay) folders.resize(folders.size() + 2);
    const auto run = [this, folders, &operation](const std::string& path) {
      mount_overlay(path, folders, operation.kind != kReadOnlyOverlay);
    };
    Step& step = put("make overlay mount on", {operation.target, kFolderTarget}, run);
    step.reasons[ELOOP] = "Overlay directories may not overlap";
  }

  void add_tmpfs(const std::string& target, mode_t mode, uint64_t size) {
    std::string options = "mode=" + octal(mode);
    if (size != 0) options += concat(",size=", size);
    if (request_.file_label) options += concat(",context=\"", *request_.file_label, "\"");
    put("mount tmpfs on", {target, kFolderTarget}, [this, options](const std::string& path) {
      mount_new(path, "tmpfs", MS_NOSUID | MS_NODEV, options);
    });
  }

  void add_proc(const std::string& target) {
    if (request_.unshares(CLONE_NEWPID) || request_.pidns) {
      put("mount proc on", {target, kFolderTarget}, [this](const std::string& path) {
        proc();
        mount_over(path, std::move(proc_));
      });
    } else {
      bind("/proc", target, kBind);
    }
    // The kernel's controls become read-only, where the caller could write them.
    put("bind mount on", {target, kExistingTarget}, [this](const std::string& path) {
      const Fd folder = find_target(path);
      for (const char* name : {"sys", "sysrq-trigger", "irq", "bus"}) {
        if (faccessat(folder.get(), name, W_OK, 0) == 0) {
          carry_out({join_path(path, name), Protect{}});
        } else if (errno != EACCES && errno != ENOENT && errno != EROFS) {
          throw_errno("inspect", name);
        }
      }
    });
  }

  void add_dev(const std::string& target) {
    add_tmpfs(target, 0755, 0);
    for (const char* device : kUsualDevices) {
      bind(device, concat(target, "/", base_name(device)), kDeviceBind);
    }
    for (const auto& link : {std::pair("/stdin", "/proc/self/fd/0"),
                             {"/stdout", "/proc/self/fd/1"},
                             {"/stderr", "/proc/self/fd/2"},
                             {"/fd", "/proc/self/fd"},
                             {"/core", "/proc/kcore"},
                             {"/ptmx", "pts/ptmx"}}) {
      put("bind mount on", {target + link.first, kParentOnly},
          [this, link](const std::string& path) {
            carry_out({path, Symlink{link.second}});
          });
    }
    add_folder(target + "/shm", 0755);
    put("mount devpts on", {target + "/pts", kFolderTarget}, [this](const std::string& path) {
      devpts();
      mount_over(path, std::move(devpts_));
    });
    if (const char* terminal = ttyname(STDOUT_FILENO)) {
      bind(terminal, target + "/console", kDeviceBind);
    }
  }

  void add_folder(const std::string& target, mode_t mode) {
    Step& step = put("make", {target, kFolderTarget, mode}, [](const std::string&) {});
    step.place.at_symlink = "Destination is not a directory " + target;
  }

  void add_file(const Operation& operation) {
    put("create file", {operation.target, kParentOnly}, [&](const std::string& path) {
      constexpr int kFlags = O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NOCTTY;
      const int folder = folder_at(std::string(parent_path(path)));
      copy_data(operation, open_file(name_in_parent(path), kFlags, operation.mode, folder));
    });
  }

  void add_data(const Operation& operation) {
    put("bind mount on", {operation.target, kFileTarget}, [&](const std::string& path) {
      const std::string name = concat(++staged_);
      copy_data(operation, open_file(name, O_WRONLY | O_CREAT, operation.mode, staging()));
      const uint64_t read_only = operation.kind == kData ? 0 : MOUNT_ATTR_RDONLY;
      mount_over(path, clone_staged(name, kUntrusted | read_only));
    });
  }

  void add_symlink(const Operation& operation) {
    put("make symlink at", {operation.target, kParentOnly}, [&](const std::string& path) {
      const int folder = folder_at(std::string(parent_path(path)));
      const std::string name = name_in_parent(path);
      if (symlinkat(operation.sources[0].c_str(), folder, name.c_str()) == 0) return;
      if (errno != EEXIST) throw_errno("make the symlink", path);
      const auto found = read_link(name, folder);
      if (found == operation.sources[0]) return;
      throw Failure(concat(
          "Can't make symlink at ", operation.target, ": ",
          found ? "existing destination is " + *found : "destination exists and is not a symlink"));
    });
  }

  void add_remount(const std::string& target) {
    Step& step =
        put("remount readonly on", {target, kExistingTarget}, [this](const std::string& path) {
          carry_out({path, Seal{}});
        });
    step.reasons[EINVAL] =
        concat("Unable to find \"/newroot", normal_path("/" + target), "\" in mount table");
  }

  void add_chmod(const std::string& target, mode_t mode) {
    const auto run = [this, mode](const std::string& path) {
      check(chmod(descriptor_path(find_target(path).get()).c_str(), mode), "chmod");
    };
    Step& step = put("chmod " + octal(mode), {target, kExistingTarget}, run);
    step.place.unreachable = "Can't open ";
    step.place.at_symlink = Failure("Can't " + step.failure, EOPNOTSUPP).what();
  }

  const Request& request_;
  Resolver resolver_;
  std::vector<Step> steps_;
  mode_t parent_mode_ = 0755;
};

}  // namespace

void build_tree(const Request& request, const std::function<void()>& enter_network) {
  TreeBuilder(Plan(), request).build_and_enter(enter_network);
}

}  // namespace cordon::bwrap
