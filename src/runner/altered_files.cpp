#include "runner/altered_files.hpp"

#include <climits>

#include "base/file.hpp"
#include "base/path.hpp"
#include "host/env_files.hpp"
#include "policy/hosts.hpp"

namespace cordon {
namespace {

constexpr size_t kMostScriptsRead = 20, kMostWordsTried = 1000, kLargestScript = size_t{1} << 20;

// Programs that run what a file says, though the command line does not name it.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kRecipes{{
    {"make gmake", "GNUmakefile makefile Makefile"},
    {"npm npx pnpm yarn bun", "package.json"},
    {"just", "justfile Justfile"},
}};

bool is_in_file_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
         std::string_view("/._-+@").find(letter) != kNotFound;
}

// The words of a command line, and of the workspace's files that those lead to.
class Mentions {
 public:
  Mentions(const HostFacts& facts, const Strings& command) : facts_(facts) {
    add_text(join(command, " "));
    for (size_t next = 0; next < words_.size() && texts_read_.size() < kMostScriptsRead; ++next) {
      const std::string word = words_[next];
      add_file(word);
      for (const auto& [programs, files] : kRecipes) {
        if (!contains(split(programs, ' '), base_name(word))) continue;
        for (const auto file : split(files, ' ')) add_file(std::string(file));
      }
    }
  }

  bool has(std::string_view name) const { return names_.contains(name); }

 private:
  void add_text(std::string_view text) {
    while (!text.empty()) {
      const size_t length = std::ranges::find_if_not(text, is_in_file_name) - text.begin();
      const std::string_view word = text.substr(0, length);
      text.remove_prefix(std::max<size_t>(length, 1));
      if (word.empty() || word.size() > NAME_MAX) continue;
      for (const auto part : split(word, '/')) names_.emplace(part);
      if (words_.size() < kMostWordsTried && !contains(words_, word)) words_.emplace_back(word);
    }
  }

  void add_file(const std::string& name) {
    if (!facts_.workspace) return;
    const std::string path = absolute_path(name, facts_.start_folder.real, facts_.caller.home);
    if (!is_within(path, facts_.workspace->real)) return;
    const HostPath& file = resolver_.resolve(path);
    // What the command could not read says nothing about it.
    if (!file.is_file() || !is_within(file.real, facts_.workspace->real) ||
        is_within_any(file.real, facts_.credentials) || is_within_any(file.real, facts_.hidden) ||
        base_name(file.real).ends_with("ignore") || !texts_read_.insert(file.real).second) {
      return;
    }
    const Fd opened(open(file.real.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
    if (opened) add_text(read_all(opened.get(), kLargestScript));
  }

  const HostFacts& facts_;
  Resolver resolver_;
  Strings words_;
  std::set<std::string, std::less<>> names_, texts_read_;
};

}  // namespace

void name_wanted_env_files(const Policy& policy, const HostFacts& facts,
                           const Strings& command) try {
  if (facts.env_files.empty()) return;
  const Mentions mentions(facts, command);
  const bool has_loader = mentions.has("dotenv") || mentions.has("load_dotenv");
  HostFacts wanted = facts;
  std::erase_if(wanted.env_files, [&](const HostPath& file) {
    const std::string_view name = base_name(file.links.empty() ? file.real : file.links[0].path);
    return !mentions.has(name) && !mentions.has(base_name(file.real)) &&
           !(has_loader && name == ".env");
  });
  name_hidden_env_files(policy, wanted);
} catch (const std::runtime_error&) {
  // A hint is not worth the run's outcome.
}

void name_wanted_settings(const Policy& policy, const HostFacts& facts,
                          const Strings& command) try {
  SettingsFacts wanted{.unparsed = facts.settings.unparsed, .trimmed = facts.settings.trimmed};
  wanted.left_out = facts.settings.left_out;
  const bool has_network = has_egress(policy.network) || policy.network.mode == NetworkMode::kHost;
  if (!wanted.trimmed.empty() && !has_network) {
    const Mentions mentions(facts, command);
    std::erase_if(wanted.trimmed, [&](const auto& path) { return !mentions.has(base_name(path)); });
  }
  name_trimmed_settings(wanted);
} catch (const std::runtime_error&) {
  // As above.
}

}  // namespace cordon
