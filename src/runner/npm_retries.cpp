#include "runner/npm_retries.hpp"

#include "base/file.hpp"
#include "policy/hosts.hpp"

namespace cordon {
namespace {

class ShortNpmRetries : public Extension {
  void amend(Plan& plan) override {
    plan.environment.try_emplace("npm_config_fetch_retry_mintimeout", "100");
    plan.environment.try_emplace("npm_config_fetch_retry_maxtimeout", "1000");
  }
  bool holds_the_start() const override { return false; }
};

std::string npm_lockfile(const HostFacts& facts) {
  if (!facts.workspace) return "";
  Resolver resolver;
  for (const HostPath* folder : {&facts.start_folder, &*facts.workspace}) {
    for (const char* name : {"npm-shrinkwrap.json", "package-lock.json"}) {
      const HostPath& file = resolver.resolve(folder->real, name);
      if (file.is_file() && file.links.empty()) return read_if_regular(file.real).value_or("");
    }
  }
  return "";
}

// Parsing a lockfile would take longer than a start does, so this only searches it.
std::set<std::string_view> download_hosts(std::string_view lockfile) {
  constexpr std::string_view kKey = R"("resolved":)", kScheme = R"("https://)";
  std::set<std::string_view> hosts;
  for (size_t at = 0; (at = lockfile.find(kKey)) != kNotFound;) {
    lockfile.remove_prefix(at + kKey.size());
    if (lockfile.starts_with(' ')) lockfile.remove_prefix(1);
    if (!lockfile.starts_with(kScheme)) continue;
    lockfile.remove_prefix(kScheme.size());
    hosts.insert(lockfile.substr(0, lockfile.find_first_of("/\"")));
  }
  if (hosts.empty()) hosts.insert("registry.npmjs.org");
  return hosts;
}

}  // namespace

std::unique_ptr<Extension> shorten_npm_retries(const Policy& policy, const HostFacts& facts) {
  if (!facts.toolchains.is_npm_project) return nullptr;
  const AllowList allowed(policy.network);
  const std::string lockfile = npm_lockfile(facts);
  for (const auto host : download_hosts(lockfile)) {
    auto target = Endpoint::parse(host);
    if (!target) continue;
    if (target->port == 0) target->port = 443;
    if (allowed.permit(*target) == AllowList::Permit::kNone)
      return std::make_unique<ShortNpmRetries>();
  }
  return nullptr;
}

}  // namespace cordon
