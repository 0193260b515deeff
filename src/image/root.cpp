#include "image/root.hpp"

#include <sys/stat.h>

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "image/store.hpp"
#include "image/tree.hpp"

namespace cordon {
namespace {

using Targets = std::set<std::string, std::less<>>;
using Moves = std::map<std::string, std::string, std::less<>>;

// "/usr" for "/usr/lib".
std::string_view top_of(std::string_view path) { return path.substr(0, path.find('/', 1)); }

bool is_the_kernels(std::string_view path) {
  return top_of(path) == "/dev" || top_of(path) == "/proc" || top_of(path) == "/sys";
}

// The shortest of `targets` that holds `path`, or else `path`.
std::string_view outermost(std::string_view path, const Targets& targets) {
  for (size_t end = path.find('/', 1); end != std::string_view::npos;
       end = path.find('/', end + 1)) {
    if (targets.contains(path.substr(0, end))) return path.substr(0, end);
  }
  return path;
}

// Where `path` is once the outermost targets have moved.
std::string after(const Moves& moves, const Targets& targets, const std::string& path) {
  const auto found = moves.find(outermost(path, targets));
  return found == moves.end() ? path : rebase_path(path, found->first, found->second);
}

[[noreturn]] void refuse_move(std::string_view from, std::string_view to) {
  throw Refusal(concat("the image's ", quote(from), " leads to ", quote(to),
                       ", where the sandbox has something else"),
                "use an image without that symlink, or grant at another path");
}

// A mount inside a grant would cover the host's files, or make its mount point among them. So
// where moves bring two targets together, the nearest one around the other must be a private
// folder.
void check_moves(const Moves& moves, const Targets& targets, const std::vector<Step>& steps) {
  Targets filled;
  for (const auto& [target, action, optional] : steps) {
    if (!std::holds_alternative<Private>(action) && !std::holds_alternative<Seal>(action)) {
      filled.insert(target);
    }
  }
  std::map<std::string, Strings, std::less<>> arrivals;
  for (const auto& target : targets) arrivals[after(moves, targets, target)].push_back(target);
  for (const auto& target : targets) {
    const std::string place = after(moves, targets, target);
    const auto own_move = moves.find(outermost(target, targets));
    const bool shares_place = own_move != moves.end() && arrivals[place].size() > 1;
    std::string_view around = shares_place ? place : parent_path(place);
    while (around.size() > 1 && !arrivals.contains(around)) around = parent_path(around);
    if (around.size() <= 1) continue;
    for (const auto& holder : arrivals.find(around)->second) {
      const auto holders_move = moves.find(outermost(holder, targets));
      if (holders_move == own_move || !filled.contains(holder)) continue;
      const auto& [from, to] = *(own_move != moves.end() ? own_move : holders_move);
      refuse_move(from, to);
    }
  }
}

// Each entry at the top of the image that holds anything is a mount of its own. That
// starts faster than an overlay of the whole, which only a folder that lacks a mount point needs.
class ImageRoot : public Companion {
 public:
  ImageRoot(const Policy& policy, HostFacts& facts)
      : image_(ImageStore(facts.caller).open(parse_image_reference(*policy.image))),
        root_(open_file(image_.root, O_RDONLY | O_DIRECTORY)),
        reference_(*policy.image),
        owner_(facts.caller.id) {
    use_image(facts, image_.settings, read("/etc/passwd"), read("/etc/group"));
  }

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
    Targets targets, incomplete;
    for (const Step& step : steps) {
      if (step.target == "/" && !std::holds_alternative<Seal>(step.action)) {
        throw Refusal("a grant at / would cover the image", "grant the folders that you need");
      }
      targets.insert(step.target);
    }
    Moves moves;
    for (const Step& step : steps) {
      if (is_the_kernels(step.target) || outermost(step.target, targets) != step.target) continue;
      const TreePath place = place_of(step);
      if (!place.exists) incomplete.emplace(top_of(place.real));
      if (place.real == step.target) continue;
      if (is_the_kernels(place.real)) refuse_move(step.target, place.real);
      moves[step.target] = place.real;
    }
    if (moves.empty()) return incomplete;
    check_moves(moves, targets, steps);
    apply(moves, targets, steps);
    return incomplete;
  }

  static void apply(const Moves& moves, const Targets& targets, std::vector<Step>& steps) {
    const auto move = [&](std::string& path) { path = after(moves, targets, path); };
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

std::unique_ptr<Companion> make_image_root(const Policy& policy, HostFacts& facts) {
  return std::make_unique<ImageRoot>(policy, facts);
}

}  // namespace cordon
