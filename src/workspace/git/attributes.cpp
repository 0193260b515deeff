#include "workspace/git/attributes.hpp"

#include "base/file.hpp"
#include "workspace/file_digests.hpp"

namespace cordon {
namespace {

// The attributes that are not unspecified, by path and then by name.
using Attributes = std::map<std::string, std::string, std::less<>>;
using AttributesByPath = std::map<std::string, Attributes, PathOrder>;

AttributesByPath ask_for_attributes(const GitPlumbing& git, std::string_view paths) {
  GitOutput output =
      git.start({"check-attr", "--cached", "--stdin", "-z", "--all"}, memory_file(paths).get());
  const auto field = [&] {
    const std::string_view text = output.take_until('\0');
    return std::string(text.substr(0, text.size() - 1));
  };
  AttributesByPath all;
  for (std::string path; !(path = field()).empty();) {
    std::string name = field();
    all[path][std::move(name)] = field();
  }
  return all;
}

std::string_view value_of(const Attributes& attributes, std::string_view name) {
  const auto found = attributes.find(name);
  return found == attributes.end() ? std::string_view() : found->second;
}

bool is_text(const Attributes& attributes, const CheckoutSettings& settings) {
  const std::string_view text = value_of(attributes, attributes.contains("text") ? "text" : "crlf");
  return text != "unset" &&
         (!text.empty() || attributes.contains("eol") || settings.has_autocrlf());
}

// It may say yes in vain, since git decides.
bool may_be_converted(const Attributes& attributes, const CheckoutSettings& settings) {
  const bool wants_crlf = value_of(attributes, "eol") == "crlf" || settings.autocrlf == "true" ||
                          settings.eol == "crlf";
  return (wants_crlf && is_text(attributes, settings)) || value_of(attributes, "ident") == "set" ||
         attributes.contains("working-tree-encoding");
}

// Without its attributes, it is not known what a checkout makes of a file.
void mark_beneath_missing_attributes(CommitFiles& files) {
  Paths folders;
  for (const auto& [path, file] : files) {
    if (file.is_missing && base_name(path) == ".gitattributes") folders.emplace(folder_of(path));
  }
  for (auto& [path, file] : files) {
    if (S_ISREG(file.mode) && (folders.contains("") || is_covered(path, folders)))
      file.is_missing = true;
  }
}

// Gives git the settings and the attributes that are in no commit.
void add_local_settings(const GitPlumbing& git, const CheckoutSettings& settings) {
  make_folders(git.scratch() + "/info");
  create_file(git.scratch() + "/info/attributes", 0600, settings.repository_attributes);
  create_file(git.scratch() + "/attributes", 0600, settings.user_attributes);
  write_all(open_file(git.scratch() + "/config", O_WRONLY | O_APPEND).get(),
            concat("[core]\nattributesFile = ../attributes\nautocrlf = ", settings.autocrlf,
                   "\neol = ", settings.eol, "\n"));
}

}  // namespace

CheckoutSettings read_checkout_settings(const GitPlumbing& git, const GitFolders& folders,
                                        const Caller& caller) {
  Attributes values;
  try {
    GitOutput output =
        git.with("GIT_CONFIG_NOSYSTEM", "0")
            .start({"-c", concat("include.path=", folders.common.real, "/config"), "-c",
                    concat("include.path=", folders.own.real, "/config.worktree"), "config", "-z",
                    "--get-regexp", "^core\\.(autocrlf|eol|attributesfile|sparsecheckout)$"});
    for (const auto record : split(output.take(kLargestInput), '\0')) {
      const size_t end = record.find('\n');
      values[std::string(record.substr(0, end))] =
          end == kNotFound ? "true" : record.substr(end + 1);
    }
  } catch (const GitFailed&) {
    // None of them is set.
  }
  const auto is_on = [&](const char* name) {
    return contains(split("true yes on 1", ' '), lowercase(values[name]));
  };
  std::string user_file = values["core.attributesfile"];
  if (user_file.empty()) user_file = caller.expand("$XDG_CONFIG_HOME") + "/git/attributes";
  if (user_file.starts_with("~/")) user_file.replace(0, 1, caller.home);
  const bool is_input = lowercase(values["core.autocrlf"]) == "input";
  return {.autocrlf = is_on("core.autocrlf") ? "true"
                      : is_input             ? "input"
                                             : "false",
          .eol = lowercase(values["core.eol"]) == "crlf" ? "crlf" : "lf",
          .is_sparse = is_on("core.sparsecheckout"),
          .user_attributes = read_if_regular(user_file).value_or(""),
          .repository_attributes =
              read_if_regular(folders.common.real + "/info/attributes").value_or("")};
}

void apply_attributes(CommitFiles& files, const std::string& commit, const std::string& prefix,
                      const CheckoutSettings& settings, const GitPlumbing& git) {
  mark_beneath_missing_attributes(files);
  std::string paths;
  for (const auto& [path, file] : files) {
    if (S_ISREG(file.mode)) paths += concat(path_in(prefix, path), kNul);
  }
  git.start({"read-tree", commit}).take(SIZE_MAX);
  AttributesByPath all = ask_for_attributes(git, paths);
  // A filter excuses any difference, so only the commit itself can name one.
  for (auto& [path, file] : files) {
    const auto found = all.find(path_in(prefix, path));
    if (found != all.end() && value_of(found->second, "filter") != "unset")
      file.filter = value_of(found->second, "filter");
  }
  add_local_settings(git, settings);
  if (settings.has_attributes()) all = ask_for_attributes(git, paths);
  std::string converted;
  for (auto& [path, file] : files) {
    if (!S_ISREG(file.mode)) continue;
    const std::string whole = path_in(prefix, path);
    const Attributes& attributes = all[whole];
    file.is_text = is_text(attributes, settings);
    if (file.is_missing || !may_be_converted(attributes, settings)) continue;
    file.converted = path_in(git.tree(), whole);
    converted += concat(whole, kNul);
  }
  if (converted.empty()) return;
  git.start({"checkout-index", "--stdin", "-z"}, memory_file(converted).get()).take(SIZE_MAX);
}

std::string lfs_pointer(const Digest& digest, uint64_t size) {
  return concat("version https://git-lfs.github.com/spec/v1\noid sha256:", hex(digest), "\nsize ",
                size, "\n");
}

Fd open_lfs_object(const std::string& git_folder, std::string_view pointer) {
  constexpr std::string_view kLabel = "sha256:";
  const size_t label = pointer.find(kLabel);
  const std::string id(label == kNotFound ? "" : pointer.substr(label + kLabel.size(), 64));
  if (!is_hex(id, 64)) return {};
  TreeCursor store(git_folder);
  const int folder = store.folder(concat("lfs/objects/", id.substr(0, 2), "/", id.substr(2, 2)));
  struct stat status {};
  Fd file = folder < 0 ? Fd() : open_regular(folder, id, status);
  const auto digest = file ? FileDigests().try_of(file.get(), status) : std::nullopt;
  if (!digest || lfs_pointer(*digest, status.st_size) != pointer) return {};
  check(lseek(file.get(), 0, SEEK_SET), "rewind a file");
  return file;
}

}  // namespace cordon
