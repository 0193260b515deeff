#include "plan/planner.hpp"
#include "plan/seccomp/filter.hpp"

namespace cordon {
namespace {

std::string ids(const Identity& id) { return concat(id.uid, ":", id.gid); }

struct Describer {
  const std::string& target;

  std::string from(const std::string& source, const std::optional<Identity>& acts_as) const {
    return concat(target, source == target ? "" : " from " + source,
                  acts_as ? " as " + ids(*acts_as) : "");
  }
  std::string operator()(const Show& show) const {
    const char* verb = show.access == Access::kRead    ? "read "
                       : show.access == Access::kWrite ? "write "
                                                       : "device ";
    return verb + from(show.source, show.acts_as);
  }
  std::string operator()(const ShowPublic& view) const {
    return "read-public " + from(view.source, {});
  }
  std::string operator()(const CopyOnWrite& overlay) const {
    return "overlay " + from(overlay.source, overlay.acts_as);
  }
  std::string operator()(const Private& folder) const {
    return concat("private ", target, folder.size ? concat(" of ", *folder.size, " bytes") : "");
  }
  std::string operator()(const OwnProcesses&) const { return "proc " + target; }
  std::string operator()(const OwnTerminals&) const { return "devpts " + target; }
  std::string operator()(const Symlink& link) const {
    return concat("symlink ", target, " to ", link.to);
  }
  std::string operator()(const Generate&) const { return "generate " + target; }
  std::string operator()(const Hide&) const { return "mask " + target; }
  std::string operator()(const Protect& rebind) const {
    return (rebind.read_only ? "read-only " : "pin ") + target;
  }
  std::string operator()(const GitView& view) const {
    return "git-view " + from(view.source, view.acts_as);
  }
  std::string operator()(const Pin& pin) const { return "pin " + join(pin.folders, " "); }
  std::string operator()(const Seal&) const { return "seal " + target; }
  std::string operator()(const ImageLayers& image) const {
    return concat(image.changes.empty() ? "image " : "writable-image ", target, " of ",
                  image.trees.size(), image.trees.size() == 1 ? " layer" : " layers",
                  image.acts_as ? " as " + ids(*image.acts_as) : "");
  }
};

}  // namespace

std::string describe(const Rule& rule) {
  return printable(std::visit(Describer{rule.target}, rule.action));
}

Strings describe(const Plan& plan) {
  Strings lines{concat("namespaces user mount pid ipc uts cgroup", plan.own_network ? " net" : ""),
                concat("user ", ids(plan.inside), " inside, ", ids(plan.outside), " outside")};
  for (const auto& rule : plan.rules) lines.push_back(describe(rule));
  for (auto& line : describe_lockdown(plan)) lines.push_back(std::move(line));
  return lines;
}

Strings describe_lockdown(const Plan& plan) {
  Strings lines{"drop all capabilities, and set no_new_privs",
                "filter " + filter_name(plan.filter)};
  if (plan.sockets.refuse_host_paths) lines.push_back("refuse host sockets");
  for (const auto& path : plan.sockets.allowed_paths) {
    lines.push_back("allow sockets at " + printable(path));
  }
  if (plan.sockets.refuse_host_abstract) lines.push_back("refuse abstract host sockets");
  if (plan.sockets.refuse_read_only_fifos) lines.push_back("refuse writes to read-only FIFOs");
  for (const auto& [name, value] : plan.rlimits) {
    lines.push_back(concat("rlimit ", name, " ", value == kNoLimit ? "none" : concat(value)));
  }
  if (!plan.cpus.empty()) lines.push_back(concat("cpus ", plan.cpus.size()));
  lines.push_back("chdir " + printable(plan.chdir));
  Strings names;
  for (const auto& variable : plan.environment) names.push_back(printable(variable.first));
  lines.push_back("environment " + join(names, " "));
  for (const auto& protection : plan.missing) lines.push_back("missing " + protection);
  return lines;
}

}  // namespace cordon
