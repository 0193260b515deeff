#include "image/root.hpp"

#include <sys/stat.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "image/store.hpp"
#include "image/tree.hpp"

namespace cordon {
namespace {

// Each entry at the top of the image gets a rule of its own. That starts faster than an overlay of
// the whole image. Only a folder in which a mount point has to be made needs an overlay.
class ImageRoot : public Extension {
 public:
  ImageRoot(const Policy& policy, HostFacts& facts)
      : image_(ImageStore(facts.caller).open(parse_image_reference(*policy.image))),
        root_(open_file(image_.root, O_RDONLY | O_DIRECTORY)),
        reference_(*policy.image),
        owner_(facts.caller.id) {
    use_image(facts, image_.settings, read("/etc/passwd"), read("/etc/group"));
  }

  bool holds_the_start() const override { return false; }

  void amend(Plan& plan) override {
    if (!plan.own_network) share_hosts_file(plan.rules);
    const Targets incomplete = follow_symlinks(plan.rules);
    std::map<std::string, const Action*> taken;
    for (const Rule& rule : plan.rules) {
      if (top_of(rule.target) == rule.target) taken.emplace(rule.target, &rule.action);
    }
    const auto acts_as = plan.root == RootMethod::kMapped ? std::optional(owner_) : std::nullopt;
    std::vector<Rule> first, last;
    for (const auto& name : list_folder(".", root_.get())) {
      const std::string target = "/" + name;
      const auto rule = taken.find(target);
      const bool is_link = rule != taken.end() && std::holds_alternative<Symlink>(*rule->second);
      if (is_kernel_path(target) || (rule != taken.end() && !is_link)) continue;
      struct stat status {};
      check(fstatat(root_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW), "inspect", target);
      const bool is_folder = S_ISDIR(status.st_mode);
      const bool needs_overlay = is_folder && (is_link || incomplete.contains(target));
      if (is_folder && is_empty(name, status)) {
        if (!needs_overlay) first.push_back({target, EmptyFolder{}});
      } else if (S_ISLNK(status.st_mode)) {
        first.push_back({target, Symlink{read_link(name, root_.get()).value_or("")}});
      } else if (needs_overlay) {
        first.push_back({target, CopyOnWrite{image_.root + target, acts_as}});
        last.push_back({target, Seal{.hides = false}});
      } else {
        first.push_back({target, Show{image_.root + target, Access::kRead, is_folder, acts_as}});
      }
    }
    plan.rules.insert(plan.rules.begin(), first.begin(), first.end());
    plan.rules.insert(plan.rules.end(), last.begin(), last.end());
  }

  void finish(Receipt& receipt) override { receipt.backend["image"] = reference_; }

 private:
  std::string read(std::string_view path) const {
    const std::string real = from_root(resolve_in_tree(root_.get(), path).real);
    return read_if_regular(real, root_.get()).value_or("");
  }

  // A link count above 2 means that it has subfolders, which saves listing it.
  bool is_empty(const std::string& name, const struct stat& status) const {
    return status.st_nlink <= 2 && list_folder(name, root_.get()).empty();
  }

  static void share_hosts_file(std::vector<Rule>& rules) {
    const auto covers = [](const Rule& rule) {
      return rule.target == "/etc" || rule.target == "/etc/hosts";
    };
    if (std::any_of(rules.begin(), rules.end(), covers)) return;
    rules.insert(rules.begin(),
                 {"/etc/hosts", Generate{read_if_regular("/etc/hosts").value_or("")}});
  }

  TreePath place_of(const Rule& rule) const {
    if (!std::holds_alternative<Symlink>(rule.action)) {
      return resolve_in_tree(root_.get(), rule.target);
    }
    const std::string real = join_path(resolve_in_tree(root_.get(), parent_path(rule.target)).real,
                                       base_name(rule.target));
    return {real, path_exists(from_root(real), root_.get())};
  }

  // Moves each rule to where the image's symlinks lead, since the native backend follows none.
  // Returns the entries at the top of the image that lack a mount point.
  Targets follow_symlinks(std::vector<Rule>& rules) const {
    Targets targets, not_private, incomplete;
    for (const Rule& rule : rules) {
      targets.insert(rule.target);
      if (std::holds_alternative<Seal>(rule.action)) continue;
      check_not_root(rule.target);
      if (!std::holds_alternative<Private>(rule.action)) not_private.insert(rule.target);
    }
    Redirects redirects;
    for (const Rule& rule : rules) {
      if (!lies_in_image(rule.target, targets)) continue;
      const TreePath place = place_of(rule);
      if (!place.exists) incomplete.emplace(top_of(place.real));
      if (place.real != rule.target) redirects[rule.target] = place.real;
    }
    if (redirects.empty()) return incomplete;
    check_redirects(redirects, targets, not_private);
    apply(redirects, targets, rules);
    return incomplete;
  }

  static void apply(const Redirects& redirects, const Targets& targets, std::vector<Rule>& rules) {
    const auto move = [&](std::string& path) { path = redirected(redirects, targets, path); };
    for (Rule& rule : rules) {
      move(rule.target);
      if (auto* pin = std::get_if<Pin>(&rule.action)) {
        std::for_each(pin->folders.begin(), pin->folders.end(), move);
      }
    }
    const auto order = [](const Rule& rule) {
      return std::pair<bool, std::string_view>(std::holds_alternative<Seal>(rule.action),
                                               rule.target);
    };
    std::stable_sort(rules.begin(), rules.end(),
                     [&](const Rule& a, const Rule& b) { return order(a) < order(b); });
  }

  StoredImage image_;
  Fd root_;
  std::string reference_;
  Identity owner_;
};

}  // namespace

std::unique_ptr<Extension> make_image_root(const Policy& policy, HostFacts& facts) {
  return std::make_unique<ImageRoot>(policy, facts);
}

}  // namespace cordon
