#include "network/intercept/sandbox_trust.hpp"

#include <array>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "host/certificates.hpp"
#include "network/intercept/certificate_files.hpp"

namespace cordon {
namespace {

struct TrustVariable {
  const char* name;
  enum {
    kReplaces,  // the program's own authorities; it is always set
    kAdds,      // to them; it is always set
    kOptional,  // it replaces them, but the program also heeds the system's or SSL_CERT_FILE
  } kind = kOptional;
};
constexpr std::array<TrustVariable, 20> kTrustVariables{{
    {"SSL_CERT_FILE", TrustVariable::kReplaces},
    {"REQUESTS_CA_BUNDLE", TrustVariable::kReplaces},
    {"AWS_CA_BUNDLE", TrustVariable::kReplaces},
    {"NIX_SSL_CERT_FILE", TrustVariable::kReplaces},
    {"HEX_CACERTS_PATH", TrustVariable::kReplaces},
    {"HTTPLIB2_CA_CERTS", TrustVariable::kReplaces},
    {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", TrustVariable::kReplaces},
    {"NODE_EXTRA_CA_CERTS", TrustVariable::kAdds},
    {"DENO_CERT", TrustVariable::kAdds},
    {"CURL_CA_BUNDLE"},
    {"GIT_SSL_CAINFO"},
    {"CARGO_HTTP_CAINFO"},
    {"PIP_CERT"},
    {"CONDA_SSL_VERIFY"},
    {"MAMBA_SSL_VERIFY"},
    {"BUNDLE_SSL_CA_CERT"},
    {"YARN_HTTPS_CA_FILE_PATH"},
    {"COMPOSER_CAFILE"},
    {"npm_config_cafile"},
    {"NPM_CONFIG_CAFILE"},
}};
constexpr std::array kSystemJavaStores{"/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"};
constexpr std::string_view kStoreInJdk = "lib/security/cacerts";

class TrustPlanner {
 public:
  TrustPlanner(std::string_view certificate, const Policy::Environment& given,
               const HostFacts& facts, Plan& plan)
      : certificate_(certificate), given_(given), facts_(facts), plan_(plan) {}

  void plan() && {
    const std::string path = system_bundle_path();
    if (!path.empty()) system_bundle_ = resolver_.resolve(path).real;
    const bool has_system_bundle = replace_in_place(system_bundle_);
    for (const HostPath& file : facts_.toolchains.read) {
      const std::string_view name = base_name(file.real);
      if (name.ends_with(".pem") || name.ends_with(".crt") || name.ends_with(".cer")) {
        replace_in_place(file.real);
      }
    }
    for (const auto& [name, kind] : kTrustVariables)
      set_variable(name, kind == TrustVariable::kAdds, kind != TrustVariable::kOptional);
    // Debian's git reads only the system's file, and this variable would beat git's own settings.
    if (!has_system_bundle) set_variable("GIT_SSL_CAINFO", false, true);
    facts_.image_environment ? name_java_store() : replace_java_stores();
    std::ranges::move(added_, std::back_inserter(plan_.rules));
  }

 private:
  // Returns the rule that decides what shows at this path inside.
  const Rule* provider_of(std::string_view path) const {
    const Rule* provider = nullptr;
    for (const Rule& rule : plan_.rules) {
      if (is_within(path, rule.target) && !is_one_of<Protect, Pin, Seal>(rule.action)) {
        provider = &rule;
      }
    }
    return provider;
  }

  enum class Shown { kNot, kReadOnly, kWritable };
  Shown how_shown(const std::string& real) const {
    const Rule* rule = provider_of(real);
    if (!rule) return Shown::kNot;
    const auto* show = std::get_if<Show>(&rule->action);
    const auto* copy = std::get_if<CopyOnWrite>(&rule->action);
    if (show && show->source == rule->target) {
      return show->access == Access::kRead ? Shown::kReadOnly : Shown::kWritable;
    }
    if (copy && copy->source == rule->target) return Shown::kWritable;
    return is_one_of<ShowPublic>(rule->action) ? Shown::kReadOnly : Shown::kNot;
  }

  // The copy is made with the caller's rights, which may be more than the command's.
  bool is_readable_inside(const HostPath& file) const {
    return file.is_file() && how_shown(file.real) != Shown::kNot &&
           ((file.mode & S_IROTH) != 0 || !is_system_path(file.real));
  }

  // The text is large, and each copy of it would add to the start.
  std::string read_with_room(const std::string& real) const {
    return real.empty() ? "" : read_certificate_file(real, 2 * certificate_.size() + 256);
  }

  std::string with_own(std::string pem) const {
    pem.append(pem.empty() ? "" : "\n").append(as_pem(certificate_));
    return pem;
  }

  bool replace_in_place(const std::string& real, bool is_javas = false) {
    if (real.empty() || replaced_.contains(real) || !is_readable_inside(resolver_.resolve(real)) ||
        how_shown(real) != Shown::kReadOnly ||
        (facts_.workspace && is_within(real, facts_.workspace->real))) {
      return false;
    }
    std::string text = read_with_room(real);
    if (!is_javas && !holds_certificates(text)) return false;
    replaced_.insert(real);
    text = is_javas ? java_store_with(std::move(text), certificate_) : with_own(std::move(text));
    added_.push_back({real, Generate{std::move(text)}});
    return true;
  }

  std::string add_file(std::string_view name, std::string content) {
    for (const char* folder : {"/run", "/dev/shm", "/var/tmp", "/tmp"}) {
      std::string path = concat(folder, "/cordon-trust/", name);
      const Rule* rule = provider_of(path);
      if (!rule || rule->target != folder || !is_one_of<Private>(rule->action)) continue;
      added_.push_back({path, Generate{std::move(content), 0444}});
      return path;
    }
    throw Refusal("--rule and --secret-for need a private folder for the run's certificate",
                  "leave /run out of the grants and masks");
  }

  // Returns the path inside of that file with the authority added, or "" if it is not one of
  // certificates alone. For "", it is a file with just the authority.
  std::string trusting_version_of(const std::string& real) {
    if (replaced_.contains(real)) return real;
    const auto [copy, is_new] = copies_.try_emplace(real);
    if (!is_new) return copy->second;
    std::string text = read_with_room(real);
    if (real.empty() || real == system_bundle_ ||
        (holds_certificates(text) && !holds_a_key(text))) {
      const std::string name = real.empty() ? "authority" : concat("bundle-", copies_.size());
      copy->second = add_file(name + ".pem", with_own(std::move(text)));
    }
    return copy->second;
  }

  void set_variable(const std::string& name, bool adds, bool is_needed) {
    if (given_.secrets.contains(name)) return;
    const auto set = plan_.environment.find(name);
    if (set != plan_.environment.end() && !set->second.empty()) {
      const HostPath& file = resolver_.resolve(join_path(plan_.chdir, set->second));
      if (is_readable_inside(file) && !trusting_version_of(file.real).empty()) {
        set->second = trusting_version_of(file.real);
        return;
      }
      // It may name a file that the command makes, or be no path at all.
      if (given_.set.contains(name) || !set->second.starts_with('/')) return;
    } else if (!is_needed || given_.set.contains(name)) {
      return;
    }
    plan_.environment[name] = trusting_version_of(adds ? "" : system_bundle_);
  }

  void replace_java_stores() {
    Strings stores(kSystemJavaStores.begin(), kSystemJavaStores.end());
    const auto& environment = plan_.environment;
    if (const auto home = environment.find("JAVA_HOME"); home != environment.end()) {
      stores.push_back(join_path(home->second, kStoreInJdk));
    }
    for (const HostPath& part : facts_.toolchains.read) {
      if (!part.is_folder()) continue;
      // A JDK is shown whole, or as its folders. Before Java 9 the store is in jre/.
      const std::string_view top =
          base_name(part.real) == "lib" ? parent_path(part.real) : part.real;
      stores.push_back(join_path(top, kStoreInJdk));
      stores.push_back(concat(top, "/jre/", kStoreInJdk));
    }
    for (const auto& name : list_folder("/usr/lib/jvm")) {
      stores.push_back(concat("/usr/lib/jvm/", name, "/", kStoreInJdk));
    }
    for (const std::string& path : stores) {
      // One call tells that most of these are absent.
      if (!path.starts_with('/') || access(path.c_str(), R_OK) < 0) continue;
      replace_in_place(resolver_.resolve(path).real, /*is_javas=*/true);
    }
  }

  // A mount over an image's own store would keep its package manager from updating that.
  void name_java_store() {
    const HostPath& hosts = resolver_.resolve(kSystemJavaStores[0]);
    std::string store = read_with_room(hosts.is_file() ? hosts.real : system_bundle_);
    std::string& options = plan_.environment["JAVA_TOOL_OPTIONS"];
    options = concat("-Djavax.net.ssl.trustStore=",
                     add_file("cacerts", java_store_with(std::move(store), certificate_)),
                     options.empty() ? "" : " ", options);
  }

  const std::string_view certificate_;
  const Policy::Environment& given_;
  const HostFacts& facts_;
  Plan& plan_;
  Resolver resolver_;
  std::string system_bundle_;
  std::map<std::string, std::string> copies_;  // by the path on the host
  std::set<std::string> replaced_;
  std::vector<Rule> added_;
};

}  // namespace

void add_trust(std::string_view certificate, const Policy::Environment& given,
               const HostFacts& facts, Plan& plan) {
  TrustPlanner(certificate, given, facts, plan).plan();
}

}  // namespace cordon
