// Holds the readers of git's index and config files against git itself.

#include <doctest/doctest.h>

#include <random>

#include "base/file.hpp"
#include "base/program.hpp"
#include "base/scratch.hpp"
#include "host/git/config.hpp"
#include "host/git/index.hpp"

namespace cordon {
namespace {

using namespace std::literals;

Captured run_git(Strings arguments, const std::string& folder, std::string_view input) {
  arguments.insert(arguments.begin(), "/usr/bin/git");
  return capture(
      {.arguments = arguments, .environment = {"GIT_CONFIG_NOSYSTEM=1"}, .folder = folder}, input);
}

// A repository whose index is filled with random entries.
class Repository {
 public:
  Repository(size_t hash_size, unsigned seed)
      : checkout{folder.path(), folder.path() + "/.git", hash_size}, random_(seed) {
    git({"init",
         "--template=", hash_size == 32 ? "--object-format=sha256" : "--object-format=sha1"});
    // With threads, git adds the extensions that hold offsets.
    git({"config", "index.threads", seed % 2 == 0 ? "1" : "3"});
  }

  std::string git(const Strings& arguments, std::string_view input = {}) const {
    const Captured done = run_git(arguments, checkout.tree, input);
    REQUIRE_MESSAGE(done.status == 0, done.err);
    return done.out;
  }

  void add_entries(size_t count) {
    std::string lines;
    while (count-- > 0) {
      std::string path;
      for (size_t depth = random_() % 4; depth > 0; --depth)
        path += any({"a/", "b/", "with space/", "\xc3\xa9/", "EOIE/"});
      path += any({"f", "link", "\n", "\t\"\\", "\xff\xfe", "-", ".env.", "*"});
      path += concat(std::string(random_() % 8 == 0 ? random_() % 200 : 0, 'n'), paths_.size());
      lines += line(any_mode(), *paths_.insert(path).first);
    }
    update(lines);
  }

  // An entry's flags have room for lengths up to 4094.
  void add_long_names_and_conflicts() {
    std::string lines;
    for (const size_t size : {4094, 4095, 4096, 5000})
      lines += line("100644", *paths_.insert("long/" + std::string(size - 5, 'x')).first);
    for (const char* path : {"conflict", "b/conflict"}) {
      for (int stage = 1; stage <= 3; ++stage)
        lines += line(any_mode(), *paths_.insert(path).first, stage);
    }
    update(lines);
  }

  void add_intent() {
    open_file(checkout.tree + "/intended", O_WRONLY | O_CREAT, 0644);
    git({"add", "--intent-to-add", *paths_.insert("intended").first});
  }

  // Some changes are scattered and some are in long runs, which a bitmap stores differently.
  void replace_and_delete() {
    std::string lines;
    size_t position = 0;
    for (const auto& path : paths_) {
      const size_t part = position++ / 140, choice = part == 0 ? random_() % 4 : part % 4;
      if (path.starts_with("long/") || path.ends_with("conflict") || path == "intended") continue;
      if (choice == 1 || choice == 3) lines += line(choice == 1 ? any_mode() : "0", path);
    }
    update(lines);
  }

  void check_against_git() const {
    std::multiset<std::string> files, submodules, found;
    IndexPaths wanted = paths_;
    const std::string listing = git({"ls-files", "--stage", "--sparse", "-z"});
    for (const auto entry : split(listing, '\0')) {
      const std::string path(entry.substr(entry.find('\t') + 1));
      wanted.insert(path);
      files.insert(concat(entry.substr(0, entry.find('\t') - 1), path));
    }
    for (const IndexedFile& file : indexed_files(checkout, wanted)) {
      found.insert(concat(octal(file.mode), " ", hex(file.object), " ", file.path));
      REQUIRE(names_content(file, "") == (file.path == "intended"));
    }
    CHECK(files.size() > 10);
    CHECK(found == files);

    // This listing includes what lies in the folders that a sparse index leaves out.
    const std::string expanded = git({"ls-files", "--stage", "-z"});
    for (const auto entry : split(expanded, '\0')) {
      if (entry.starts_with("160000")) submodules.emplace(entry.substr(entry.find('\t') + 1));
    }
    const Strings named = indexed_submodules(checkout);
    CHECK(!submodules.empty());
    CHECK(std::multiset(named.begin(), named.end()) == submodules);
  }

  std::string index() const { return read_input(checkout.git_folder + "/index"); }

  const ScratchFolder folder;
  const Checkout checkout;

 private:
  static std::string octal(uint32_t mode) {
    std::string digits;
    for (int shift = 15; shift >= 0; shift -= 3) digits += concat(mode >> shift & 7);
    return digits;
  }

  std::string_view any(std::initializer_list<std::string_view> choices) {
    return *(choices.begin() + random_() % choices.size());
  }
  std::string_view any_mode() { return any({"100644", "100644", "100755", "120000", "160000"}); }

  std::string line(std::string_view mode, const std::string& path, int stage = 0) {
    std::string object(checkout.hash_size, 0);
    for (char& byte : object) byte = static_cast<char>(random_());
    return concat(mode, " ", hex(object), " ", stage, "\t", path, "\0"sv);
  }
  void update(const std::string& lines) const {
    git({"update-index", "-z", "--index-info"}, lines);
  }

  std::mt19937 random_;
  IndexPaths paths_;  // all that were ever added
};

template <typename Test>
void for_each_format(Test test) {
  unsigned seed = 0;
  for (const size_t hash_size : {20, 32}) {
    for (const int version : {2, 3, 4}) {
      CAPTURE(hash_size);
      CAPTURE(version);
      Repository repository(hash_size, ++seed);
      repository.add_entries(700);
      // Version 3 is version 2 with more flags, and git uses it only if an entry needs them.
      if (version > 2) repository.add_intent();
      repository.git({"update-index", "--index-version", concat(version)});
      REQUIRE(repository.index()[7] == version);
      test(repository);
    }
  }
}

TEST_CASE("an index is read as git reads it") {
  for_each_format([](Repository& repository) {
    repository.add_long_names_and_conflicts();
    repository.check_against_git();
  });
}

TEST_CASE("a split index is read as git reads it") {
  for_each_format([](Repository& repository) {
    repository.add_long_names_and_conflicts();
    repository.git({"config", "splitIndex.maxPercentChange", "100"});
    repository.git({"update-index", "--split-index"});
    repository.check_against_git();
    repository.replace_and_delete();
    repository.add_entries(50);
    REQUIRE(parse_index(repository.index(), repository.checkout.hash_size, [](auto&) {}) != "");
    repository.check_against_git();
  });
}

TEST_CASE("a sparse index is read as git reads it") {
  for_each_format([](Repository& repository) {
    repository.git({"rm", "--cached", "--force", "--ignore-unmatch", "intended"});
    repository.git({"sparse-checkout", "set", "--cone", "--sparse-index", "a/b"});
    REQUIRE(repository.git({"ls-files", "--stage", "--sparse"}).find("040000 ") != kNotFound);
    repository.check_against_git();
  });
}

TEST_CASE("an index that is cut short gives only entries that it has") {
  Repository repository(20, 2);
  repository.add_entries(12);
  for (const char* version : {"2", "4"}) {
    repository.git({"update-index", "--index-version", version});
    const std::string index = repository.index();
    const auto paths_in = [&](size_t size) {
      Strings paths;
      parse_index(index.substr(0, size), 20, [&](auto& entry) { paths.emplace_back(entry.path); });
      return paths;
    };
    const Strings all = paths_in(index.size());
    REQUIRE(all.size() == 12);
    for (size_t size = 0; size < index.size(); ++size) {
      const Strings some = paths_in(size);
      REQUIRE(std::equal(some.begin(), some.end(), all.begin()));
    }
  }
}

// `listed` is what `git config --list` prints, and `is_valid` whether it reads to the end.
void check_config(std::string_view text, std::string_view listed, bool is_valid = true) {
  const GitConfig config = parse_git_config(text);
  std::string ours;
  for (const auto& [section, subsection, key, value] : config.settings)
    ours += concat(section, ".", subsection ? *subsection + "." : "", key,
                   value ? "=" + *value : "", "\n");
  CHECK(ours == listed);
  CHECK(config.is_whole == is_valid);
  CHECK(parse_git_config(write_git_config(config.settings)).settings == config.settings);
  const Captured git = run_git({"config", "--file", "-", "--list"}, "/", text);
  CHECK(git.out == listed);
  CHECK((git.status == 0) == is_valid);
}

#define CONFIG_CASE(name, ...) \
  TEST_CASE("git config: " name) { check_config(__VA_ARGS__); }

CONFIG_CASE("sections and keys are folded to lower case", "[CoRe]\nPaGer = Less",
            "core.pager=Less\n")
CONFIG_CASE("a subsection keeps its case", "[a \"B.c\"]\nk = v\n", "a.B.c.k=v\n")
CONFIG_CASE("a dotted subsection is folded", "[a.B]\nk = v\n", "a.b.k=v\n")
CONFIG_CASE("a subsection may be empty", "[a \"\"]\nk = v\n", "a..k=v\n")
CONFIG_CASE("a subsection has escapes", R"([a "\"\\\t]"]k=v)", "a.\"\\t].k=v\n")
CONFIG_CASE("headers and a key may share a line", "[a][b] k = v\n", "b.k=v\n")
CONFIG_CASE("a bare key differs from an empty value", "[a]\nk\nl =\n", "a.k\na.l=\n")
CONFIG_CASE("a key may come twice", "[a]\nk = 1\n[b]\n[a]\nk = 2\n", "a.k=1\na.k=2\n")
CONFIG_CASE("blanks around a value are dropped", "[a]\n\tk =  v  w \t\n", "a.k=v  w\n")
CONFIG_CASE("quotes keep blanks and comment signs", "[a]\nk = \" #\"v\"; \"\n", "a.k= #v; \n")
CONFIG_CASE("a comment ends a value", "[a]\nk = v # w\nl = x;y\n", "a.k=v\na.l=x\n")
CONFIG_CASE("a backslash continues a value", "[a]\nk = v\\\n[b]\n", "a.k=v[b]\n")
CONFIG_CASE("a backslash does not continue a comment", "[a]\n# \\\nk = v\n", "a.k=v\n")
CONFIG_CASE("a value has escapes", R"([a]k = \t\n\b\\\")", "a.k=\t\n\b\\\"\n")
CONFIG_CASE("Windows line ends are read", "\xef\xbb\xbf[a]\r\nk = v\\\r\nw\r\nl\r\n",
            "a.k=vw\na.l\n")
CONFIG_CASE("a lone carriage return ends no comment", "[a]\n#\rk = v\n", "")
CONFIG_CASE("a NUL ends a value", "[a]\nk = v\0w\n"sv, "a.k=v\n")
CONFIG_CASE("an unknown escape is an error", "[a]\nk = v\nl = \\x\nm = w\n", "a.k=v\n", false)
CONFIG_CASE("an open quote is an error", "[a]\nk = \"v\nl = w\"\n", "", false)
CONFIG_CASE("a key cannot start with a digit", "[a]\n1k = v\n", "", false)
CONFIG_CASE("a key cannot hold an underscore", "[a]\nk_l = v\n", "", false)
CONFIG_CASE("a bare key cannot have a comment", "[a]\nk # c\n", "", false)
CONFIG_CASE("a header must close right after its subsection", "[a \"b\" ]\nk = v\n", "", false)

}  // namespace
}  // namespace cordon
