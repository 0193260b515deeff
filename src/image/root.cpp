#include "image/root.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/scratch.hpp"
#include "confine/kernel_free.hpp"
#include "image/root_folder.hpp"
#include "image/scaffold.hpp"
#include "image/store.hpp"

namespace cordon {
namespace {

// A file that lets a package manager work as a root with one user and no capability.
struct InstallerSetting {
  const char *if_present, *file, *text;
};
constexpr std::array kInstallerSettings{
    // apt gives up root for its downloads, and refuses to go on when it sees that it has not.
    InstallerSetting{"/etc/apt", "/etc/apt/apt.conf.d/00-cordon", "APT::Sandbox::User \"root\";\n"},
    // To sync a file, dpkg opens it for writing, which fails if its mode is read-only.
    InstallerSetting{"/etc/dpkg", "/etc/dpkg/dpkg.cfg.d/00-cordon", "force-unsafe-io\n"}};

bool needs_folder(const Action& action) {
  if (const auto* show = std::get_if<Show>(&action)) return show->is_folder;
  if (const auto* copy = std::get_if<CopyOnWrite>(&action)) {
    return Resolver().resolve(copy->source).is_folder();
  }
  return !std::holds_alternative<Generate>(action);
}

bool has_rule_at(const std::vector<Rule>& rules, std::string_view target) {
  return std::ranges::count(rules, target, &Rule::target) > 0;
}

Targets targets_of(const std::vector<Rule>& rules) {
  Targets targets;
  for (const Rule& rule : rules) targets.insert(rule.target);
  return targets;
}

class ImageRoot : public Extension {
 public:
  ImageRoot(const Policy& policy, HostFacts& facts, bool only_plan)
      : policy_(policy),
        facts_(facts),
        store_(facts.caller),
        reference_(parse_image_reference(policy.image.value_or(""))),
        image_(store_.open(reference_)),
        files_(image_.trees) {
    use_image(facts, image_.settings, files_.read("/etc/passwd").value_or(""),
              files_.read("/etc/group").value_or(""));
    if (!has_writable_root(policy)) return;
    use_own_account(facts);
    if (facts.image_folder.empty()) facts.image_folder = "/";
    std::string& folder = facts.substitutes.root;
    if (folder.empty()) {
      folder = Resolver().resolve(only_plan ? scratch_root() : scratch_.emplace().path()).real;
    }
    if (only_plan) return;
    prepare_root_folder(folder, reference_);
    // It is not among them if this run has made it.
    facts.credentials.push_back(Resolver().resolve(scratch_root()));
  }

  ImageRoot(const ImageRoot&) = delete;
  ImageRoot& operator=(const ImageRoot&) = delete;

  ~ImageRoot() override {
    if (!scratch_) return;
    std::vector<Fd> held = hold_entries_of(scratch_->path());
    scratch_.reset();
    close_in_background(std::move(held));
  }

  bool holds_the_start() const override { return false; }

  void amend(Plan& plan) override {
    std::vector<Rule>& rules = plan.rules;
    Scaffold scaffold(files_);
    if (!plan.own_network) share_hosts_file(rules);
    // The last rule of a plan without an image seals its root, which this one is mounted on.
    std::erase_if(rules, [](const Rule& rule) {
      return rule.target == "/" && std::holds_alternative<Seal>(rule.action);
    });
    if (has_writable_root(policy_)) make_writable(plan, scaffold);
    follow_symlinks(rules);
    for (const char* folder : {"/dev", "/sys"}) {
      if (has_rule_at(rules, folder)) continue;
      rules.insert(rules.begin(), {folder, Private{}});
      rules.push_back({folder, Seal{.hides = false}});
    }
    add_mount_points(rules, scaffold);
    if (plan.chdir == facts_.image_folder) scaffold.ensure_folder(files_.resolve(plan.chdir).real);
    rules.insert(rules.begin(), {"/", layers_for(plan, scaffold)});
  }

  void finish(Receipt& receipt) override {
    receipt.backend["image"] = policy_.image.value_or("");
    if (has_writable_root(policy_)) receipt.enforced.methods["writable_root"] = "overlay";
  }

 private:
  // A snapshot serves any caller, so the home is the one that the image's own account has.
  void use_own_account(HostFacts& facts) {
    const uint32_t uid = policy_.user.value_or(Identity()).uid;
    const Strings account = account_fields(facts.caller.passwd, uid);
    auto& [name, home] = facts.image_account.emplace(uid == 0 ? ImageAccount{"root", "/root"}
                                                              : ImageAccount{"user", "/home/user"});
    if (!account.empty()) name = account[0];
    if (account.size() > 5 && account[5].starts_with('/')) home = normal_path(account[5]);
    const TreePath place = files_.resolve(home);
    if (place.real == "/" || is_kernel_path(place.real) ||
        (place.exists && !files_.has_folder(place.real))) {
      home = "/home/user";
    }
  }

  ImageLayers layers_for(const Plan& plan, const Scaffold& scaffold) const {
    ImageLayers layers{store_.path(), {}, scaffold.entries()};
    for (const auto& tree : image_.trees) {
      layers.trees.push_back(rebase_path(tree, store_.path(), "."));
    }
    const bool is_writable = has_writable_root(policy_);
    if (is_writable) layers.changes = facts_.substitutes.root;
    const Identity& owner = facts_.caller.id;
    if (plan.root == RootMethod::kMapped || (is_writable && plan.outside.uid != owner.uid)) {
      layers.acts_as = owner;
    }
    return layers;
  }

  std::string beside_symlink(std::string_view path) const {
    return join_path(files_.resolve(parent_path(path)).real, base_name(path));
  }

  void make_writable(Plan& plan, Scaffold& scaffold) const {
    // Programs replace these files, which they could not do to a mount.
    const Targets targets = targets_of(plan.rules);
    const Strings replaceable{facts_.passwd.real, facts_.group.real, facts_.hosts.real,
                              facts_.resolv_conf.real};
    std::erase_if(plan.rules, [&](const Rule& rule) {
      const auto* file = std::get_if<Generate>(&rule.action);
      if (!file || !contains(replaceable, rule.target) || !lies_in_image(rule.target, targets)) {
        return false;
      }
      scaffold.put_file(beside_symlink(rule.target), file->content);
      return true;
    });
    const auto& [name, home] = facts_.image_account.value();
    for (const auto& [folder, mode] : std::initializer_list<std::pair<std::string, mode_t>>{
             {"/tmp", 01777}, {"/var/tmp", 01777}, {"/run", 0755}, {home, 0700}}) {
      scaffold.ensure_folder(files_.resolve(folder).real, mode);
    }
    for (const auto& [if_present, file, text] : kInstallerSettings) {
      if (files_.resolve(if_present).exists) scaffold.put_file(beside_symlink(file), text);
    }
    const auto& given = policy_.environment;
    for (const auto& [variable, value] :
         std::map<std::string, std::string>{{"HOME", home}, {"USER", name}, {"LOGNAME", name}}) {
      if (!given.set.contains(variable) && !contains(given.pass, variable) &&
          !given.secrets.contains(variable)) {
        plan.environment[variable] = value;
      }
    }
  }

  static void share_hosts_file(std::vector<Rule>& rules) {
    if (has_rule_at(rules, "/etc") || has_rule_at(rules, "/etc/hosts")) return;
    rules.insert(rules.begin(),
                 {"/etc/hosts", Generate{read_if_regular("/etc/hosts").value_or("")}});
  }

  // Rules for symlinks and plain files go too, since the scaffold has those.
  void add_mount_points(std::vector<Rule>& rules, Scaffold& scaffold) const {
    const Targets targets = targets_of(rules);
    std::erase_if(rules, [&](const Rule& rule) {
      if (is_in_another(rule.target, targets) || is_one_of<Seal, Pin, Protect>(rule.action)) {
        return false;
      }
      if (const auto* link = std::get_if<Symlink>(&rule.action)) {
        scaffold.ensure_symlink(rule.target, link->to);
        return true;
      }
      if (const auto* file = std::get_if<Generate>(&rule.action); file && file->mode != 0) {
        scaffold.ensure_file(rule.target, file->mode, file->content);
        return true;
      }
      needs_folder(rule.action) ? scaffold.ensure_folder(rule.target)
                                : scaffold.ensure_file(rule.target);
      return false;
    });
  }

  // Moves each rule to where the image's symlinks lead, since the native backend follows none.
  void follow_symlinks(std::vector<Rule>& rules) const {
    const Targets targets = targets_of(rules);
    Targets not_private;
    Redirects redirects;
    for (const Rule& rule : rules) {
      if (std::holds_alternative<Seal>(rule.action)) continue;
      check_not_root(rule.target);
      if (!std::holds_alternative<Private>(rule.action)) not_private.insert(rule.target);
      if (!lies_in_image(rule.target, targets)) continue;
      const std::string place = std::holds_alternative<Symlink>(rule.action)
                                    ? beside_symlink(rule.target)
                                    : files_.resolve(rule.target).real;
      if (place != rule.target) redirects[rule.target] = place;
    }
    if (redirects.empty()) return;
    check_redirects(redirects, targets, not_private);
    for (Rule& rule : rules) {
      move_rule(rule,
                [&](const std::string& path) { return redirected(redirects, targets, path); });
    }
    sort_parents_first(rules);
  }

  const Policy& policy_;
  const HostFacts& facts_;
  const ImageStore store_;
  const ImageReference reference_;
  const StoredImage image_;
  const LayerStack files_;
  std::optional<ScratchFolder> scratch_;
};

}  // namespace

void pin_image(Policy& policy, const Caller& caller) {
  if (!policy.image || contains(*policy.image, '@')) return;
  const ImageStore store(caller);
  // Another backend says in its own words what it makes of a name that the store lacks.
  if (policy.backend == BackendKind::kNative || store.find(*policy.image)) {
    policy.image = store.pin(*policy.image).text();
  }
}

std::unique_ptr<Extension> make_image_root(const Policy& policy, HostFacts& facts, bool only_plan) {
  return std::make_unique<ImageRoot>(policy, facts, only_plan);
}

}  // namespace cordon
