#include "image/root.hpp"

#include <sys/stat.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "image/redirects.hpp"
#include "image/store.hpp"
#include "image/tree.hpp"

namespace cordon {
namespace {

// Each entry at the top of the image that holds anything is a mount of its own. That
// starts faster than an overlay of the whole, which only a folder that lacks a mount point needs.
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
    if (!plan.own_network) share_hosts_file(plan.steps);
    const Targets incomplete = follow_symlinks(plan.steps);
    std::map<std::string, const Action*> taken;
    for (const Step& step : plan.steps) {
      if (top_of(step.target) == step.target) taken.emplace(step.target, &step.action);
    }
    const auto acts_as = plan.root == RootMethod::kMapped ? std::optional(owner_) : std::nullopt;
    std::vector<Step> first, last;
    for (const auto& name : list_folder(".", root_.get())) {
      const std::string target = "/" + name;
      const auto step = taken.find(target);
      const bool is_link = step != taken.end() && std::holds_alternative<Symlink>(*step->second);
      if (is_the_kernels(target) || (step != taken.end() && !is_link)) continue;
      struct stat status {};
      check(fstatat(root_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW), "inspect", target);
      const bool is_folder = S_ISDIR(status.st_mode);
      const bool makes_way = is_folder && (is_link || incomplete.contains(target));
      if (is_folder && is_empty(name, status)) {
        if (!makes_way) first.push_back({target, Literal{Folder{}}});
      } else if (S_ISLNK(status.st_mode)) {
        first.push_back({target, Symlink{read_link(name, root_.get()).value_or("")}});
      } else if (makes_way) {
        first.push_back({target, Overlay{image_.root + target, acts_as}});
        last.push_back({target, Seal{.hides = false}});
      } else {
        first.push_back({target, Bind{image_.root + target, Access::kRead, is_folder, acts_as}});
      }
    }
    plan.steps.insert(plan.steps.begin(), first.begin(), first.end());
    plan.steps.insert(plan.steps.end(), last.begin(), last.end());
  }

  void finish(Receipt& receipt) override { receipt.backend["image"] = reference_; }

 private:
  std::string read(std::string_view path) const {
    const std::string real = from_root(resolve_in_tree(root_.get(), path).real);
    return read_if_regular(real, root_.get()).value_or("");
  }

  // Where the link count tells of folders within, it saves listing them.
  bool is_empty(const std::string& name, const struct stat& status) const {
    return status.st_nlink <= 2 && list_folder(name, root_.get()).empty();
  }

  static void share_hosts_file(std::vector<Step>& steps) {
    const auto covers = [](const Step& step) {
      return step.target == "/etc" || step.target == "/etc/hosts";
    };
    if (std::any_of(steps.begin(), steps.end(), covers)) return;
    steps.insert(steps.begin(), {"/etc/hosts", Text{read_if_regular("/etc/hosts").value_or("")}});
  }

  TreePath place_of(const Step& step) const {
    if (!std::holds_alternative<Symlink>(step.action)) {
      return resolve_in_tree(root_.get(), step.target);
    }
    const std::string real = join_path(resolve_in_tree(root_.get(), parent_path(step.target)).real,
                                       base_name(step.target));
    return {real, path_exists(from_root(real), root_.get())};
  }

  // Moves each step to where the image's symlinks lead, since the mount engine follows none.
  // Returns the entries at the top of the image that lack a mount point.
  Targets follow_symlinks(std::vector<Step>& steps) const {
    Targets targets, filled, incomplete;
    for (const Step& step : steps) {
      targets.insert(step.target);
      if (std::holds_alternative<Seal>(step.action)) continue;
      check_not_root(step.target);
      if (!std::holds_alternative<Private>(step.action)) filled.insert(step.target);
    }
    Redirects redirects;
    for (const Step& step : steps) {
      if (!lies_in_image(step.target, targets)) continue;
      const TreePath place = place_of(step);
      if (!place.exists) incomplete.emplace(top_of(place.real));
      if (place.real != step.target) redirects[step.target] = place.real;
    }
    if (redirects.empty()) return incomplete;
    check_redirects(redirects, targets, filled);
    apply(redirects, targets, steps);
    return incomplete;
  }

  static void apply(const Redirects& redirects, const Targets& targets, std::vector<Step>& steps) {
    const auto move = [&](std::string& path) { path = after(redirects, targets, path); };
    for (Step& step : steps) {
      move(step.target);
      if (auto* pin = std::get_if<Pin>(&step.action)) {
        std::for_each(pin->folders.begin(), pin->folders.end(), move);
      }
    }
    const auto order = [](const Step& step) {
      return std::pair<bool, std::string_view>(std::holds_alternative<Seal>(step.action),
                                               step.target);
    };
    std::stable_sort(steps.begin(), steps.end(),
                     [&](const Step& a, const Step& b) { return order(a) < order(b); });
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
