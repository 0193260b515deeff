// Finds a place for a run's cgroup that keeps it under the caller's limits, or says how to get one.

#include <set>

#include "base/path.hpp"
#include "base/program.hpp"
#include "base/units.hpp"
#include "host/resolver.hpp"
#include "supervise/cgroup/folder.hpp"

namespace cordon {
namespace {

constexpr uint64_t kSystemdPatienceMs = 25'000;  // as for any D-Bus call

// This is one file of one cgroup v2 that sets a limit, such as memory.high or io.max.
struct CgroupLimit {
  std::string folder, file, text;

  // Returns bytes, processes or thousandths of a CPU, if the limit is a single amount.
  Limit amount() const { return file == "cpu.max" ? millicpus_in(text) : parse_unsigned(text); }

  // Returns whether the cgroup `other` has this limit too, or a tighter one.
  bool is_met_by(const std::string& other) const {
    const CgroupLimit theirs{other, file, read_trimmed(other, file)};
    const Limit most = amount(), found = theirs.amount();
    // A single CPU's number looks like an amount.
    return theirs.text == text ||
           (!file.starts_with("cpuset.") && most && found && *found <= *most);
  }
};

// A line is "VALUE", "KEY VALUE" or "KEY NAME=VALUE...". Only cpu.max is "VALUE PERIOD".
bool is_set(std::string_view file, std::string_view text) {
  if (file == "cpu.max") return millicpus_in(text).has_value();
  for (const auto line : split(text, '\n')) {
    const auto words = split(line, ' ');
    for (size_t at = words.size() > 1 ? 1 : 0; at < words.size(); ++at) {
      const std::string_view value = words[at].substr(words[at].find('=') + 1);
      if (value != "max" && parse_unsigned(value).value_or(0) < uint64_t{1} << 62) return true;
    }
  }
  return false;
}

// This covers every controller, also those that Cordon knows nothing else about.
std::vector<CgroupLimit> limits_set_on(const std::string& folder) {
  std::vector<CgroupLimit> limits;
  for (const auto& file : list_folder(folder)) {
    const bool is_cpuset = file == "cpuset.cpus" || file == "cpuset.mems";
    if (!file.ends_with(".max") && !file.ends_with(".high") && !is_cpuset) continue;
    std::string text = read_trimmed(folder, file);
    if (is_set(file, text)) limits.push_back({folder, file, std::move(text)});
  }
  return limits;
}

// Returns the limits at and above `own` that would not bind a child of `parent`, outermost first.
std::vector<CgroupLimit> limits_left_behind(const OwnCgroup& own, const std::string& parent) {
  std::vector<CgroupLimit> left;
  for (const auto& folder : cgroups_upward(own.folder, own.mount)) {
    if (is_within(parent, folder)) break;
    for (auto& limit : limits_set_on(folder)) {
      const auto meets_it = [&](const std::string& other) { return limit.is_met_by(other); };
      if (std::ranges::none_of(cgroups_upward(parent, own.mount), meets_it))
        left.insert(left.begin(), std::move(limit));
    }
  }
  return left;
}

Refusal cannot_inherit(const CgroupLimit& limit) {
  return {concat("the run's cgroup would lie outside ", quote(limit.folder),
                 ", and cannot be given its ", limit.file),
          "name a cgroup beneath that one with --cgroup-parent, or start cordon as the only "
          "process of a unit that has the limit and Delegate=yes"};
}

Strings absent_from(const std::string& folder, std::string_view file, const Strings& controllers) {
  const std::string listed = read_trimmed(folder, file);
  Strings absent;
  for (const auto& controller : controllers) {
    // v2 counts CPU time without a controller.
    if (controller != "cpuacct" && !contains(split(listed, ' '), controller)) {
      absent.push_back(controller);
    }
  }
  return absent;
}

bool is_ours(const std::string& folder) {
  return access(join_path(folder, "cgroup.procs").c_str(), W_OK) == 0 &&
         access(folder.c_str(), W_OK) == 0;
}

// The top of a cgroup namespace is not that of the hierarchy.
bool is_top(const std::string& folder) { return !path_exists(join_path(folder, "cgroup.type")); }

// systemd switches controllers off in these whenever its own units have no use for them.
bool holds_units(const std::string& folder) {
  const std::string_view name = base_name(folder);
  return name.ends_with(".slice") || name.starts_with("user@") ||
         path_exists(join_path(folder, "init.scope"));
}

bool systemd_is_running() { return path_exists("/run/systemd/system"); }

// Runs one of systemd's clients against the caller's own manager. No word holds a space.
Captured ask_systemd(std::string_view client, std::string_view request) {
  for (const char* folder : {"/usr/bin", "/bin", "/run/current-system/sw/bin"}) {
    Strings words{join_path(folder, client), geteuid() == 0 ? "--system" : "--user"};
    if (!path_exists(words[0])) continue;
    for (const auto word : split(request, ' ')) words.emplace_back(word);
    return capture({words, {concat("XDG_RUNTIME_DIR=/run/user/", geteuid())}});
  }
  return {127, "", concat(client, " is not installed")};
}

// systemd may reset the controllers of a unit that it has not delegated, though it looks ours. A
// unit of the system's that an ordinary user owns has been delegated.
bool is_undelegated_unit(const std::string& folder) {
  const bool is_unit = folder.ends_with(".scope") || folder.ends_with(".service");
  const bool is_our_managers = geteuid() == 0 || folder.find("/user@") != kNotFound;
  return is_unit && is_our_managers && systemd_is_running() &&
         ask_systemd("systemctl", concat("show -p Delegate -- ", base_name(folder))).out !=
             "Delegate=yes\n";
}

// A cgroup with a process in it cannot hand controllers down.
void step_into_leaf(const std::string& folder) {
  const std::string leaf = join_path(folder, "supervisor");
  make_folders(leaf, 0755);
  write_existing(join_path(leaf, "cgroup.procs"), "0");
}

// The limits go as properties, since systemd would undo a write to the scope's own files.
std::map<std::string_view, uint64_t> limits_for_scope(const OwnCgroup& own) {
  const std::map<std::string_view, std::string_view> names{{"memory.max", "MemoryMax"},
                                                           {"memory.high", "MemoryHigh"},
                                                           {"memory.swap.max", "MemorySwapMax"},
                                                           {"pids.max", "TasksMax"},
                                                           {"cpu.max", "CPUQuotaPerSecUSec"}};
  const uid_t uid = geteuid();
  const std::string slice =
      uid == 0 ? "system.slice"
               : concat("user.slice/user-", uid, ".slice/user@", uid, ".service/app.slice");
  std::map<std::string_view, uint64_t> properties{{"TasksMax", UINT64_MAX}};
  for (const CgroupLimit& limit : limits_left_behind(own, join_path(own.mount, slice))) {
    const auto name = names.find(limit.file);
    const Limit amount = limit.amount();
    if (name == names.end() || !amount) throw cannot_inherit(limit);
    uint64_t& value = properties.try_emplace(name->second, UINT64_MAX).first->second;
    value = std::min(value, *amount * (limit.file == "cpu.max" ? 1000 : 1));
  }
  return properties;
}

// This runs busctl, because libsystemd cannot be linked statically.
void ask_for_scope(const std::string& unit, const OwnCgroup& own) {
  const uid_t uid = geteuid();
  const std::string runtime = concat("/run/user/", uid);
  if (uid != 0 && !path_exists(runtime + "/systemd")) {
    throw Refusal("limits need a cgroup, and no systemd user manager is running to give you one",
                  concat("run: sudo loginctl enable-linger ", uid));
  }
  if (uid != 0 && !path_exists(runtime + "/bus")) {
    throw Refusal("limits need a cgroup, and your systemd user manager has no D-Bus to ask it on",
                  "run: sudo apt install dbus-user-session && systemctl --user daemon-reload && "
                  "systemctl --user start dbus.socket");
  }
  const auto limits = limits_for_scope(own);
  std::string call = concat(
      "call org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager "
      "StartTransientUnit ssa(sv)a(sa(sv)) ",
      unit, " fail ", 3 + limits.size(), " PIDs au 1 ", getpid(),
      " Delegate b true CollectMode s inactive-or-failed");
  for (const auto& [name, value] : limits) call += concat(" ", name, " t ", value);
  const Captured answer = ask_systemd("busctl", call + " 0");
  if (answer.status != 0) {
    throw Refusal(concat("limits need a cgroup, and systemd gave none: ", quote(trim(answer.err))),
                  "see that D-Bus is running, or name a cgroup with --cgroup-parent");
  }
}

// systemd answers the call before it moves the process.
std::string await_scope(const std::string& unit) {
  const uint64_t deadline = monotonic_ms() + kSystemdPatienceMs;
  for (useconds_t pause = 200; !read_trimmed("/proc/self", "cgroup").ends_with(unit);
       pause = std::min(pause + pause / 4, 20'000U)) {
    if (monotonic_ms() > deadline) {
      throw Refusal(
          concat("systemd did not start the scope ", unit),
          concat("see why with: journalctl ", geteuid() == 0 ? "" : "--user ", "-u ", unit));
    }
    usleep(pause);
  }
  return own_cgroups().at("").folder;
}

std::string v1_commands(const OwnCgroups& own, const std::string& name) {
  std::set<std::string> folders;
  for (const char* controller : kV1Controllers) {
    const auto found = own.find(controller);
    if (found != own.end()) folders.insert(shell_quote(join_path(found->second.folder, name)));
  }
  return concat("for d in ", join({folders.begin(), folders.end()}, " "),
                "; do sudo mkdir -p \"$d\" && sudo chown -R ", geteuid(),
                " \"$d\" && echo $$ >\"$d/cgroup.procs\"; done");
}

std::string v2_commands(const std::string& top, const std::string& name) {
  std::string script = concat("cd ", shell_quote(top), "; ");
  if (!is_top(top)) {
    script +=
        "mkdir -p init; for p in $(cat cgroup.procs); do echo $p >init/cgroup.procs || :; done; ";
  }
  script +=
      concat("echo +cpu +memory +pids >cgroup.subtree_control; mkdir -p ", name,
             "/shell; chown -R ", geteuid(), " ", name, "; echo $0 >", name, "/shell/cgroup.procs");
  return concat(geteuid() == 0 ? "" : "sudo ", "sh -ec ", shell_quote(script), " $$");
}

// Returns whether `parent` is ours and has the controllers, which it then hands to its children.
bool prepare_v2_parent(const Strings& controllers, const std::string& parent) {
  if (!is_ours(parent) || !path_exists(join_path(parent, "cgroup.subtree_control"))) return false;
  const Strings wanted = absent_from(parent, "cgroup.subtree_control", controllers);
  if (wanted.empty()) return true;
  // Enabling only cpu or pids beside processes succeeds, and turns the cgroup into a threaded one.
  if (!is_top(parent) && !read_trimmed(parent, "cgroup.procs").empty()) return false;
  const std::string change = "+" + join(wanted, " +");
  const Fd file(open(join_path(parent, "cgroup.subtree_control").c_str(), O_WRONLY | O_CLOEXEC));
  return file && write(file.get(), change.data(), change.size()) >= 0;
}

// Returns a prepared parent in a subtree that is delegated to the caller, or "" if there is none.
std::string delegated_parent(const Strings& controllers, const OwnCgroup& own) {
  if (prepare_v2_parent(controllers, own.folder)) return own.folder;
  // Beside the caller, unless that would take the run out of limits that the caller is under.
  std::string above(parent_path(own.folder));
  if (own.folder != own.mount && !holds_units(above) && limits_set_on(own.folder).empty() &&
      prepare_v2_parent(controllers, above)) {
    return above;
  }
  // Cordon moves no process but its own.
  if (is_ours(own.folder) && absent_from(own.folder, "cgroup.controllers", controllers).empty() &&
      read_trimmed(own.folder, "cgroup.procs") == concat(getpid()) &&
      !is_undelegated_unit(own.folder)) {
    step_into_leaf(own.folder);
    if (prepare_v2_parent(controllers, own.folder)) return own.folder;
  }
  return "";
}

// Asks systemd to move this process to a new scope that is delegated to it, and prepares that. The
// scope goes when the process does. It gets the limits that the process leaves behind in `own`.
std::string enter_systemd_scope(const Strings& controllers, const OwnCgroup& own) {
  const std::string unit = concat("cordon-", getpid(), "-", monotonic_ms(), ".scope");
  ask_for_scope(unit, own);
  std::string scope = await_scope(unit);
  step_into_leaf(scope);
  if (prepare_v2_parent(controllers, scope)) return scope;
  throw Refusal(
      concat("systemd does not delegate the cgroup controller for ",
             join(absent_from(scope, "cgroup.controllers", controllers), " and "), " to you"),
      "run: sudo mkdir -p /etc/systemd/system/user@.service.d && printf "
      "'[Service]\\nDelegate=cpu memory pids\\n' | sudo tee "
      "/etc/systemd/system/user@.service.d/delegate.conf && sudo systemctl daemon-reload && sudo "
      "systemctl restart user@$(id -u)");
}

Refusal no_cgroup_refusal(const Strings& controllers, const OwnCgroups& own) {
  const bool on_v1 = uses_v1(controllers, own);
  const auto found = own.find(on_v1 ? controllers.front() : "");
  if (found == own.end() || (access(found->second.mount.c_str(), W_OK) < 0 && errno == EROFS)) {
    return {"limits need a cgroup, and /sys/fs/cgroup is read-only or not mounted here",
            "start the container with --privileged, or set the limits on the container or the "
            "sandbox around this one"};
  }
  const std::string& top = found->second.mount;
  if (const Strings absent = absent_from(top, "cgroup.controllers", controllers);
      !on_v1 && !absent.empty()) {
    return {concat("this host has no cgroup controller for ", join(absent, " and ")),
            concat("boot with cgroup_enable=", absent.front(),
                   ", or have it delegated to this container")};
  }
  const std::string name = concat("user-", geteuid());
  // The usual commands would take the caller's shell out of its limits.
  if (const auto& folder = found->second.folder; !on_v1 && folder != top) {
    if (const auto limits = limits_set_on(folder); !limits.empty()) {
      return {concat("limits need a cgroup, and none has been delegated to you beneath the ",
                     limits.front().file, " of ", quote(folder)),
              "run: " + v2_commands(folder, name)};
    }
  }
  return {"limits need a cgroup, and none has been delegated to you",
          "run: " + (on_v1 ? v1_commands(own, name) : v2_commands(top, name))};
}

}  // namespace

void inherit_limits(const OwnCgroup& own, const std::string& folder) {
  const std::string parent(parent_path(folder));
  for (const CgroupLimit& limit : limits_left_behind(own, parent)) {
    const std::string controller = limit.file.substr(0, limit.file.find('.'));
    if (!prepare_v2_parent({controller}, parent)) throw cannot_inherit(limit);
    if (limit.is_met_by(folder)) continue;
    try {
      for (const auto line : split(limit.text, '\n'))
        write_existing(join_path(folder, limit.file), line);
    } catch (const SystemError&) {
      throw cannot_inherit(limit);
    }
  }
}

void leave_callers_unit(const Limits& limits) try {
  if (!systemd_is_running()) return;
  const OwnCgroups own = own_cgroups();
  if (own.contains("") && !own.contains("pids"))
    enter_systemd_scope(v1_controllers(limits), own.at(""));
} catch (const Refusal&) {
  // It stays in the unit, and place_cgroup() says so if the limits cannot be had there.
}

std::unique_ptr<Cgroup> place_cgroup_beneath(const OwnCgroups& outer, const Limits& limits,
                                             bool nested) {
  const Strings controllers = v1_controllers(limits);
  const auto unified = outer.find("");
  if (unified == outer.end() && uses_v1(controllers, outer))
    return make_cgroup_v1(limits, outer, nested);
  if (unified != outer.end()) {
    const std::string& parent = unified->second.folder;
    // The commands see this one, and clone3 would let them leave their own for it.
    if (nested) write_existing(concat(parent, "/", kInner, "/cgroup.freeze"), "1");
    if (prepare_v2_parent(controllers, std::string(parent_path(parent))) &&
        prepare_v2_parent(controllers, parent)) {
      return make_cgroup_v2(limits, parent, {}, nested);
    }
  }
  throw Refusal("the sandbox's cgroup lacks a controller for these limits",
                "give limits of the same kinds to cordon start");
}

std::unique_ptr<Cgroup> place_cgroup(const Limits& limits, const std::string& parent, bool nested) {
  const Strings controllers = v1_controllers(limits);
  const OwnCgroups own = own_cgroups();
  if (!parent.empty()) {
    const HostPath found = Resolver().resolve(parent);
    if (prepare_v2_parent(controllers, found.real))
      return make_cgroup_v2(limits, found.real, own, nested);
    throw Refusal(concat(quote(parent), " cannot hold this run's cgroup"),
                  "give --cgroup-parent a cgroup v2 folder of yours that has no processes and "
                  "has the cpu, memory and pids controllers");
  }
  const bool on_v1 = uses_v1(controllers, own);
  const auto is_writable = [&](auto& name) {
    return access(own.at(name).folder.c_str(), W_OK) == 0;
  };
  if (on_v1 && std::ranges::all_of(controllers, is_writable))
    return make_cgroup_v1(limits, own, nested);
  if (const auto unified = own.find(""); unified != own.end()) {
    const std::string folder = delegated_parent(controllers, unified->second);
    if (!folder.empty()) return make_cgroup_v2(limits, folder, own, nested);
    if (!on_v1 && systemd_is_running()) {
      const std::string scope = enter_systemd_scope(controllers, unified->second);
      // The scope has the limits of the cgroup that was left, which systemd may be removing.
      return make_cgroup_v2(limits, scope, own_cgroups(), nested);
    }
  }
  throw no_cgroup_refusal(controllers, own);
}

}  // namespace cordon
