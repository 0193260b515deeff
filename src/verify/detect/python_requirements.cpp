#include "verify/detect/python_requirements.hpp"

#include "base/path.hpp"
#include "host/settings/toml.hpp"

namespace cordon::verify {
namespace {

constexpr std::string_view kTestGroups = "test tests testing dev develop development";

// Returns the name of the package, as indexes compare it, or "" for an option, a path or a URL.
std::string package_name(std::string_view specifier) {
  specifier = trim(specifier);
  std::string name = lowercase(specifier.substr(0, specifier.find_first_of(" \t<>=!~;[(@#,")));
  if (name.empty() || std::isalnum(static_cast<unsigned char>(name[0])) == 0 ||
      words_in(name, "-_.") != std::vector<std::string_view>{name}) {
    return "";
  }
  std::ranges::replace(name, '_', '-');
  std::ranges::replace(name, '.', '-');
  return name;
}

// Turns a constraint of Poetry or Pipenv, such as ^1.2, into one of pip.
std::string pip_constraint(std::string_view constraint) {
  constraint = trim(constraint);
  if (constraint.empty() || constraint == "*" || has_text(constraint, "|")) return "";
  if (std::isdigit(static_cast<unsigned char>(constraint[0])) != 0) return concat("==", constraint);
  if (!contains(std::string_view("^~"), constraint[0]) || constraint.starts_with("~=")) {
    return std::string(constraint);
  }
  const auto parts = split(trim(constraint.substr(1)), '.');
  if (parts.empty()) return "";
  const bool keeps_minor = parts.size() > 1 && (constraint[0] == '~' || parts[0] == "0");
  return concat(">=", constraint.substr(1), ",==", parts[0],
                keeps_minor ? concat(".", parts[1]) : "", ".*");
}

struct IniEntry {
  std::string_view section, key;
  Strings lines;
};

std::vector<IniEntry> ini_entries(std::string_view text) {
  std::vector<IniEntry> entries;
  std::string_view section;
  for (const auto line : split(text, '\n')) {
    std::string_view value = trim(line);
    if (value.empty() || value.starts_with('#') || value.starts_with(';')) continue;
    if (line.starts_with('[')) {
      section = line.substr(1, line.find(']') - 1);
      continue;
    }
    if (!line.starts_with(' ') && !line.starts_with('\t')) {
      const size_t sign = std::min(line.find_first_of("=:"), line.size() - 1);
      entries.push_back({section, trim(line.substr(0, sign)), {}});
      value = trim(line.substr(sign + 1));
    }
    if (value.empty() || entries.empty()) continue;
    Strings& lines = entries.back().lines;
    if (!lines.empty() && lines.back().ends_with('\\')) {
      lines.back().back() = ' ';
      lines.back() += value;
    } else {
      lines.emplace_back(value);
    }
  }
  return entries;
}

// Gathers the lists of requirements, and then picks those that the tests need.
class RequirementLists {
 public:
  RequirementLists(const ProjectFiles& files, PythonRequirements& result)
      : files_(files), result_(result) {}

  void read() {
    for (const auto& [key, text] : toml_values(files_.text("pyproject.toml"))) {
      read_pyproject(key, text);
    }
    for (const auto& [key, text] : toml_values(files_.text("Pipfile"))) {
      if (is_one_of(key[0], "packages dev-packages")) add_constraint({kMain, ""}, key, 1, text);
    }
    read_setup_cfg();
    read_setup_py();
    read_tox();
    for (const auto path : files_.paths()) {
      if (path.ends_with(".txt") && has_text(path, "requirements")) read_file(path);
    }
    for (const auto& [key, text] :
         toml_values(files_.text_of("uv.lock") + files_.text_of("poetry.lock"))) {
      if (key == Strings{"package", "name"}) result_.mentioned.insert(package_name(text));
    }
  }

  void choose() {
    for (const auto& [id, list] : lists_) {
      const auto is_pytest = [](const auto& one) {
        return package_name(one).starts_with("pytest");
      };
      const bool has_pytest = std::ranges::any_of(list.specifiers, is_pytest);
      // A group such as "tests-mypy" or "min-versions" often conflicts with the usual one.
      if (list.is_wanted || id.first == kMain ||
          (id.first != kFile && is_one_of(id.second, kTestGroups)) ||
          (has_pytest && !has_any_of(id.second, "min old doc lint typ mypy bench"))) {
        pending_.push_back(id);
      }
      for (const auto& one : list.specifiers) result_.mentioned.insert(package_name(one));
    }
    std::set<Id> taken;
    while (!pending_.empty()) {
      const Id id = std::move(pending_.back());
      pending_.pop_back();
      if (lists_.contains(id) && taken.insert(id).second) take(id);
    }
    result_.mentioned.erase("");
  }

 private:
  enum Kind : uint8_t { kMain, kFile, kExtra, kGroup, kPoetryGroup };
  using Id = std::pair<Kind, std::string>;
  struct List {
    Strings specifiers;
    std::vector<Id> included;
    bool is_wanted = false;
  };

  void take(const Id& id) {
    const List& list = lists_.at(id);
    pending_.insert(pending_.end(), list.included.begin(), list.included.end());
    if (id.first == kFile) result_.requirement_files.push_back(id.second);
    if (id.first == kExtra) result_.extras.push_back(id.second);
    if (id.first == kGroup) result_.groups.push_back(id.second);
    if (id.first == kPoetryGroup) result_.poetry_groups.push_back(id.second);
    for (const auto& specifier : list.specifiers) {
      const std::string name = package_name(specifier);
      if (name.empty()) continue;
      if (name == own_name_) {
        for (const auto extra : words_in(specifier, "-_")) pending_.emplace_back(kExtra, extra);
        continue;
      }
      if (id.first != kFile) result_.specifiers.push_back(specifier);
      // One with a marker may not be for this system.
      if (!has_text(specifier, ";")) result_.for_tests.insert(name);
    }
  }

  // `key[at]` is a package, whose value is a constraint or a table with one.
  void add_constraint(const Id& id, const Strings& key, size_t at, const std::string& text) {
    if (key.size() <= at || key[at] == "python") return;
    if (key.size() == at + 1 || key.back() == "version") {
      lists_[id].specifiers.push_back(key[at] + pip_constraint(text));
    }
  }

  void read_pyproject(const Strings& key, const std::string& text) {
    const std::string path = join(key, ".");
    if (is_one_of(path, "project.name tool.poetry.name")) {
      own_name_ = package_name(text);
    } else if (is_one_of(path,
                         "project.dependencies tool.uv.dev-dependencies "
                         "tool.rye.dev-dependencies tool.tox.env_run_base.deps "
                         "tool.hatch.envs.default.dependencies tool.hatch.envs.test.dependencies "
                         "tool.hatch.envs.hatch-test.extra-dependencies")) {
      lists_[{kMain, ""}].specifiers.push_back(text);
    } else if (path.starts_with("tool.pdm.dev-dependencies.")) {
      if (is_one_of(key.back(), kTestGroups)) lists_[{kMain, ""}].specifiers.push_back(text);
    } else if (path.starts_with("project.optional-dependencies.")) {
      lists_[{kExtra, key.back()}].specifiers.push_back(text);
    } else if (key[0] == "dependency-groups" && key.size() > 1) {
      List& list = lists_[{kGroup, key[1]}];
      if (key.size() == 2) list.specifiers.push_back(text);
      if (key.back() == "include-group") list.included.emplace_back(kGroup, text);
    } else if (path.starts_with("tool.poetry.dependencies.") ||
               path.starts_with("tool.poetry.dev-dependencies.")) {
      add_constraint({kMain, ""}, key, 3, text);
    } else if (path.starts_with("tool.poetry.group.") && key.size() > 5) {
      add_constraint({kPoetryGroup, key[3]}, key, 5, text);
    }
  }

  void read_setup_cfg() {
    const std::string text = files_.text("setup.cfg");
    for (const auto& [section, key, lines] : ini_entries(text)) {
      const bool is_main = section == "options" && is_one_of(key, "install_requires tests_require");
      if (!is_main && section != "options.extras_require") continue;
      Strings& list = lists_[is_main ? Id{kMain, ""} : Id{kExtra, key}].specifiers;
      list.insert(list.end(), lines.begin(), lines.end());
    }
  }

  // It is a program, so only lists of strings that follow a telling name are understood.
  void read_setup_py() {
    const std::string text = files_.text("setup.py");
    size_t end = 0;
    for (size_t start = 0; (start = text.find('[', end)) != kNotFound;) {
      const std::string before = lowercase(text.substr(end, start - end));
      const auto names = words_in(before, "_");
      end = std::min(text.find(']', start), text.size());
      if (names.empty()) continue;
      const std::string_view name = names.back();
      const bool is_main = has_text(name, "require") && !has_any_of(name, "setup doc python");
      List& list = lists_[is_main ? Id{kMain, ""} : Id{kExtra, name}];
      if (!is_main && !is_one_of(name, kTestGroups) && !has_text(before, "extras")) continue;
      for (size_t at = start; (at = text.find_first_of("'\"]", at)) < end;) {
        const size_t close = std::min(text.find(text[at], at + 1), text.size());
        list.specifiers.push_back(text.substr(at + 1, close - at - 1));
        at = close + 1;
        end = std::max(end, std::min(at, text.size()));
      }
    }
  }

  void read_tox() {
    const std::string text = files_.text("tox.ini");
    List& main = lists_[{kMain, ""}];
    for (std::string line : ini_lines(text, "testenv", "deps")) {
      constexpr std::string_view kTop = "{toxinidir}/";
      if (const size_t at = line.find(kTop); at != kNotFound) line.erase(at, kTop.size());
      if (has_any_of(line, ": {")) continue;  // it is for some environments only
      if (line.starts_with("-r")) main.included.emplace_back(kFile, trim(line.substr(2)));
      main.specifiers.push_back(line.substr(0, line.find(" #")));
    }
    for (const auto& [key, kind] : {std::pair{"extras", kExtra}, {"dependency_groups", kGroup}}) {
      for (const auto& line : ini_lines(text, "testenv", key)) {
        if (has_text(line, ":")) continue;
        for (const auto name : words_in(line, "-_")) main.included.emplace_back(kind, name);
      }
    }
  }

  void read_file(std::string_view path) {
    const std::string_view folder = folder_of(path);
    if (!folder.empty() && !is_one_of(folder, "requirements test tests")) return;
    List& list = lists_[{kFile, std::string(path)}];
    list.is_wanted = std::ranges::all_of(words_in(path, ""), [](auto word) {
      return is_one_of(word, kTestGroups) || is_one_of(word, "requirements txt base common");
    });
    const std::string text = files_.text(path);
    for (const auto line : split(text, '\n')) {
      list.specifiers.emplace_back(line);
      if (!line.starts_with("-r")) continue;
      const std::string other = normal_path(concat("/", folder, "/", trim(line.substr(2))));
      list.included.emplace_back(kFile, other.substr(1));
    }
  }

  const ProjectFiles& files_;
  PythonRequirements& result_;
  std::string own_name_;
  std::map<Id, List> lists_;
  std::vector<Id> pending_;
};

}  // namespace

PythonRequirements::PythonRequirements(const ProjectFiles& files) {
  RequirementLists lists(files, *this);
  lists.read();
  lists.choose();
}

Strings ini_lines(std::string_view text, std::string_view section, std::string_view key) {
  for (auto& entry : ini_entries(text)) {
    if (entry.section == section && entry.key == key) return std::move(entry.lines);
  }
  return {};
}

}  // namespace cordon::verify
