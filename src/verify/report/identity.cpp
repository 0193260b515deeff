#include "verify/report/identity.hpp"

#include <sys/utsname.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "policy/write.hpp"

namespace cordon::verify {
namespace {

constexpr std::string_view kTools =
    "sh cc c++ gcc g++ clang ld make ninja meson cmake cargo rustc go node npm pnpm yarn python3 "
    "pytest uv java mvn gradle bun ruby php perl lua zig";
// Files that change when a package manager or a version manager installs or selects something.
constexpr std::string_view kInventories =
    "/var/lib/dpkg/status /var/lib/rpm/rpmdb.sqlite /lib/apk/db/installed /var/lib/pacman/local";
constexpr std::string_view kSelections =
    "settings.toml toolchains version versions installs conda-meta";

// A digest of a list of texts, which no other list shares.
class FieldDigest {
 public:
  explicit FieldDigest(std::string workspace) : workspace_(std::move(workspace)) {}

  template <typename... Parts>
  void add(const Parts&... parts) {
    (add_one(concat(parts)), ...);
  }
  void add_all(const Variables& variables) {
    add(variables.size());
    for (const auto& [name, value] : variables) add(name, value);
  }
  void add_all(const Strings& list) {
    add(list.size());
    for (const auto& item : list) add(item);
  }
  std::string digest() { return "sha256:" + hasher_.finish_hex(); }

 private:
  void add_one(std::string_view text) {
    std::string plain;
    size_t taken = 0;
    for (size_t at = 0; (at = text.find(workspace_, std::max(at, taken))) != std::string::npos;
         ++at) {
      // Only a whole path counts: "/go" is neither the start of "/gopher" nor the end of "/bin/go".
      const size_t end = at + workspace_.size();
      const bool starts = at == 0 || contains(std::string_view("\"' :="), text[at - 1]);
      const bool ends = end == text.size() || contains(std::string_view("\"' :/"), text[end]);
      if (!starts || !ends) continue;
      plain.append(text.substr(taken, at - taken)) += '\0';
      taken = end;
    }
    plain += text.substr(taken);
    hasher_.add(concat(plain.size(), ":", plain));
  }

  std::string workspace_;
  Hasher hasher_;
};

std::string own_build() {
  const std::string id = hex(own_build_id());
  if (id.empty()) {
    throw VerifyError(Reason::kEnvironmentUnattestable,
                      "this Cordon has no build id; link it with --build-id");
  }
  return concat(CORDON_VERSION "+", id);
}

std::string checks_digest(const VerifyJob& job, const VerifyReport& report) {
  const Checks& checks = job.checks;
  FieldDigest fields(job.sources.workspace);
  for (const auto* stages : {&checks.setup, &checks.stages}) {
    fields.add(stages->size());
    for (const Stage& stage : *stages) {
      fields.add(stage.name, stage.run, stage.dir, stage.prepare, stage.timeout_ms.value_or(0));
      if (stage.advisory) fields.add("advisory");
      if (!stage.command.empty()) fields.add(job.facts.start_folder.real);
    }
  }
  fields.add(checks.services.size());
  for (const auto& [name, run, image, health, port, env] : checks.services) {
    fields.add(name, run.value_or(""), image.value_or(""), health.value_or(""), port.value_or(0));
    fields.add_all(env);
  }
  fields.add_all(checks.env);
  for (const auto* list : {&checks.artifacts, &checks.tests, &report.accepted_tests})
    fields.add_all(*list);
  fields.add(report.base.value_or(""));
  return fields.digest();
}

std::string whole_policy_digest(const VerifyJob& job) {
  Policy policy = without_password(job.run.policy);
  policy.workspace.path.reset();
  // Where the results go changes nothing.
  std::erase_if(policy.filesystem.hide, [&](const std::string& path) {
    return path == job.request.artifacts || contains(job.request.report_files, path);
  });
  FieldDigest fields(job.sources.workspace);
  fields.add(policy_text(policy), job.stage_timeout.value_or(0));
  fields.add(policy_text(job.request.setup_hosts));
  for (const auto& name : policy.environment.pass)
    fields.add(job.facts.caller.variable(name).value_or(""));
  return fields.digest();
}

// It goes by size and time, since reading compilers would take longer than many suites do.
std::string toolchains_digest(const VerifyJob& job) {
  FieldDigest fields(job.sources.workspace);
  const auto add = [&](const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) < 0) return false;
    fields.add(path, status.st_size, stamp_of(status).modified_ns);
    return true;
  };
  const Caller& caller = job.facts.caller;
  const std::string search = search_path(job.run.policy, caller);
  for (const auto tool : split(kTools, ' ')) {
    for (const auto folder : split(search, ':')) {
      const bool is_own = !folder.starts_with('/') || is_within(folder, job.sources.workspace);
      if (!is_own && add(join_path(folder, tool))) break;
    }
  }
  for (const auto inventory : split(kInventories, ' ')) add(std::string(inventory));
  for (const HostPath& root : job.facts.toolchains.read) {
    for (const auto name : split(kSelections, ' ')) add(join_path(root.real, name));
  }
  for (const char* name : {"RUSTUP_TOOLCHAIN", "PYENV_VERSION", "JAVA_HOME", "CC", "CXX"}) {
    fields.add(caller.variable(name).value_or(""));
  }
  return fields.digest();
}

}  // namespace

std::map<std::string, std::string> identify(const VerifyJob& job, const VerifyReport& report) {
  auto dimensions = identify_surroundings(job);
  dimensions["workspace"] = job.sources.tree.fingerprint();
  dimensions["checks"] = checks_digest(job, report);
  return dimensions;
}

std::map<std::string, std::string> identify_surroundings(const VerifyJob& job) {
  std::map<std::string, std::string> dimensions{{"cordon", own_build()},
                                                {"policy", whole_policy_digest(job)}};
  if (const auto& image = job.run.policy.image) {
    dimensions["image"] = *image;
  } else {
    dimensions["toolchains"] = toolchains_digest(job);
  }
  return dimensions;
}

std::string identify_backend(const Receipt& receipt) {
  utsname system{};
  check(uname(&system), "name the kernel");
  Strings parts;
  for (const auto& [key, value] : receipt.backend) parts.push_back(concat(key, "=", value));
  return concat(join(parts, " "), " kernel=", system.release, " machine=", system.machine);
}

}  // namespace cordon::verify
