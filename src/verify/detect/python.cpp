// Python, with pytest, unittest or Django.
#include "base/path.hpp"
#include "verify/detect/commands.hpp"
#include "verify/detect/detect.hpp"
#include "verify/detect/python_requirements.hpp"

namespace cordon::verify {
namespace {

constexpr const char* kPythonManifests =
    "pyproject.toml setup.py setup.cfg pytest.ini tox.ini Pipfile requirements.txt conftest.py "
    "manage.py";

// Without one of these, tests either run as they would with it, or fail in a way that says so. Any
// other plugin has to be there, since pytest may quietly skip the tests that need it.
constexpr std::string_view kOptionalPlugins =
    "cov xdist sugar randomly random-order timeout html clarity icdiff instafail runner watch "
    "watcher flake8 pep8 pylint mypy black isort ruff mock benchmark codspeed rerunfailures cache "
    "pretty github-actions-annotate-failures";

// Packages whose modules cannot be told from their names.
const Variables& modules_by_package() {
  static const Variables modules{{"attrs", "attr"},
                                 {"beautifulsoup4", "bs4"},
                                 {"django", "asgiref"},
                                 {"djangorestframework", "rest_framework"},
                                 {"dnspython", "dns"},
                                 {"fastapi", "starlette pydantic"},
                                 {"flask", "werkzeug jinja2 click"},
                                 {"gitpython", "git"},
                                 {"grpcio", "grpc"},
                                 {"opencv-python", "cv2"},
                                 {"pandas", "numpy"},
                                 {"pillow", "PIL"},
                                 {"protobuf", "google google.protobuf"},
                                 {"pycryptodome", "Crypto"},
                                 {"pyopenssl", "OpenSSL"},
                                 {"requests", "urllib3"},
                                 {"scikit-image", "skimage"},
                                 {"scikit-learn", "sklearn"},
                                 {"scipy", "numpy"},
                                 {"setuptools", "pkg_resources"}};
  return modules;
}

// Fails unless the packages that its arguments name are installed. It reads no code. With -I, no
// module of the tree can stand in for one of Python's own.
constexpr const char* kHasPackages = R"py(has() { python3 -I -c '
import importlib.metadata as metadata, os, site, sys
site.addsitedir(site.getusersitepackages())
sys.path += filter(os.path.isabs, os.environ.get("PYTHONPATH", "").split(":"))
missing = [name for name in sys.argv[1:] if not any(metadata.distributions(name=name))]
sys.exit("not installed: " + ", ".join(missing) if missing else 0)' "$@"; }
)py";

bool is_pytest_module(std::string_view path) {
  return path.ends_with("_test.py") || base_name(path).starts_with("test_");
}

struct TestModules {
  std::vector<std::string_view> paths;
  bool need_pytest = false;  // one imports it, or has a test that unittest would not find
};

TestModules find_test_modules(const ProjectFiles& files) {
  constexpr size_t kMostRead = 2000;
  TestModules modules;
  for (const auto path : files.ending_in(".py")) {
    const bool is_package =
        is_one_of(base_name(folder_of(path)), "test tests") && base_name(path) == "__init__.py";
    if (!is_package && !is_pytest_module(path) && !base_name(path).starts_with("test") &&
        !path.ends_with("_tests.py")) {
      continue;
    }
    if (modules.paths.size() == kMostRead) break;
    const std::string text = "\n" + files.text(path);
    const bool has_methods = has_text(text, " def test") || has_text(text, "\tdef test");
    const bool has_cases = has_any_of(text, "unittest TestCase") || has_text(text, "import ");
    const bool has_functions = has_text(text, "\ndef test") || has_text(text, "\nasync def test");
    if (!is_pytest_module(path) && !has_methods && !has_text(text, "\ndef test_") &&
        !has_text(text, "load_tests")) {
      continue;
    }
    modules.paths.push_back(path);
    const auto is_plain_class = [](std::string_view line) {
      return line.starts_with("class Test") && (!has_text(line, "(") || has_text(line, "(object)"));
    };
    modules.need_pytest = modules.need_pytest || has_text(text, "import pytest") ||
                          has_text(text, "from pytest") || !has_cases ||
                          (has_functions && (has_text(text, "\ndef test_") || !has_methods)) ||
                          std::ranges::any_of(split(text, '\n'), is_plain_class);
  }
  return modules;
}

// Returns the arguments with which unittest finds all of the modules, if there are such.
std::optional<Strings> discovery_arguments(const ProjectFiles& files, const TestModules& modules) {
  std::string_view top = folder_of(modules.paths.front());
  for (const auto path : modules.paths) {
    while (!top.empty() && !is_within(path, top)) top = folder_of(top);
  }
  const auto is_package = [&](std::string_view folder) {
    return files.has(path_in(folder, "__init__.py"));
  };
  bool has_usual_names = true;
  for (const auto path : modules.paths) {
    for (auto folder = folder_of(path); folder != top; folder = folder_of(folder)) {
      if (!is_package(folder)) return std::nullopt;
    }
    has_usual_names &= base_name(path).starts_with("test") || path.ends_with("/__init__.py");
  }
  Strings arguments{"discover"};
  if (!top.empty()) arguments.insert(arguments.end(), {"-s", concat("./", top)});
  if (!top.empty() && is_package(top)) {
    while (!top.empty() && is_package(top)) top = folder_of(top);
    arguments.insert(arguments.end(), {"-t", concat("./", top)});
  }
  if (!has_usual_names) arguments.insert(arguments.end(), {"-p", "*test*.py"});
  return arguments;
}

// Puts in tox's default arguments, and Python in place of the variables that stand for it.
std::string without_placeholders(std::string line, bool has_src) {
  if (const size_t at = line.find("{posargs"); at != kNotFound) {
    const size_t end = line.find('}', at);
    if (end != kNotFound) line.erase(end, 1).erase(at, line[at + 8] == ':' ? 9 : 8);
  }
  const auto replace_each = [&](std::string_view placeholders, std::string_view text) {
    for (const auto from : split(placeholders, ',')) {
      std::string replaced;
      size_t taken = 0;
      for (size_t at = 0; (at = line.find(from, taken)) != kNotFound; taken = at + from.size())
        replaced.append(line, taken, at - taken).append(text);
      line = replaced.append(line, taken);
    }
  };
  replace_each("{envpython},{env_python},$(PYTHON)", "python");
  replace_each("{toxinidir},{tox_root}", ".");
  // The package that tox has installed is the one in the tree.
  replace_each("{envsitepackagesdir},{env_site_packages_dir}", has_src ? "src" : ".");
  replace_each("{envbindir}/,{env_bin_dir}/,run: ", "");
  return line;
}

// Returns the call of a test runner in `lines`, if they have exactly one. A script of the project
// is called as "python SCRIPT".
Strings sole_test_call(const ProjectFiles& files, const std::vector<std::string_view>& lines) {
  std::set<Strings> calls;
  for (auto line : lines) {
    line = trim(line);
    if (line.starts_with("- ")) line.remove_prefix(2);
    if (line.starts_with('#') || !has_text(line, "test")) continue;
    const std::string text = without_placeholders(std::string(line), files.has_folder("src"));
    for (const auto& command : parse_shell_line(text).commands) {
      Strings words = without_wrappers(command);
      if (words.empty()) continue;
      if (words[0] == "py.test") words[0] = "pytest";
      if (words[0].ends_with(".py")) words.insert(words.begin(), "python");
      if (words.size() > 1 && words[1].starts_with("./")) words[1].erase(0, 2);
      const bool is_script = words[0] == "python" && words.size() > 1 && files.has(words[1]) &&
                             has_text(base_name(words[1]), "test");
      if (is_script || is_one_of(words[0], "pytest unittest")) calls.insert(std::move(words));
    }
  }
  return calls.size() == 1 ? *calls.begin() : Strings();
}

Strings declared_test_call(Project& project) {
  const Strings tox = ini_lines(project.files.text("tox.ini"), "testenv", "commands");
  const std::string recipe = project.makefile.whole_test_recipe();
  for (const auto& lines : {std::vector<std::string_view>(tox.begin(), tox.end()),
                            split(recipe, '\n'), split(project.workflows(), '\n')}) {
    if (Strings call = sole_test_call(project.files, lines); !call.empty()) return call;
  }
  return {};
}

// Keeps the arguments that say which tests there are. The rest are mostly about coverage.
Strings pytest_selection(const ProjectFiles& files, const Strings& call) {
  Strings kept;
  bool has_paths = false, has_variables = false;
  for (size_t i = 1; i < call.size(); ++i) {
    const std::string& word = call[i];
    if (has_any_of(word, "$ {")) {
      has_variables |= !word.starts_with('-');
      continue;
    }
    if (is_one_of(word, "-m -k -c --ignore --deselect --doctest-glob --ds")) {
      if (++i < call.size() && !has_any_of(call[i], "$ {"))
        kept.insert(kept.end(), {word, call[i]});
    } else if (is_one_of(word, "--cov --cov-config --cov-report --rootdir --junitxml -p -W -n")) {
      if (i + 1 < call.size() && !call[i + 1].starts_with('-')) ++i;
    } else if (word.starts_with('-')) {
      if (has_any_of(word, "--doctest- --ignore= --deselect= --ds=")) kept.push_back(word);
    } else if (const std::string path = normal_path("/" + word).substr(1);
               files.has(path) || files.has_folder(path)) {
      kept.push_back(word);
      has_paths = true;
    }
  }
  // Without the paths that it was meant for, it would import every script in the tree.
  if (has_variables && !has_paths) std::erase(kept, "--doctest-modules");
  return kept;
}

struct PythonTests {
  std::string runner;  // empty for a script of the project's own
  std::string run;
};

PythonTests choose_runner(Project& project, const TestModules& modules,
                          const PythonRequirements& needs) {
  const ProjectFiles& files = project.files;
  const Strings call = declared_test_call(project);
  const bool is_literal = !call.empty() && !has_any_of(join(call, " "), "$ {");
  const Strings arguments = call.empty() ? Strings() : Strings(call.begin() + 1, call.end());
  const bool wants_pytest =
      modules.need_pytest || needs.for_tests.contains("pytest") ||
      (!call.empty() && call[0] == "pytest") ||
      !files.ending_in("conftest.py pytest.ini").empty() ||
      has_any_of(files.text_of("pyproject.toml setup.cfg tox.ini"), "[tool.pytest pytest]");
  const bool has_plugin = needs.mentioned.contains("pytest-django");
  if (has_text(files.text("manage.py"), "django") && !has_plugin &&
      !has_text(files.text_of("pytest.ini pyproject.toml setup.cfg"), "DJANGO_SETTINGS_MODULE") &&
      !files.has("conftest.py")) {
    return {"django", "python3 manage.py test"};
  }
  if (is_literal && call[0] == "python") return {"", "python3" + as_arguments(arguments)};
  if (is_literal && call[0] == "unittest") {
    return {"unittest", "python3 -m unittest" + as_arguments(arguments)};
  }
  if (!wants_pytest) {
    for (const char* script : {"runtests.py", "run_tests.py", "tests/runtests.py"}) {
      if (files.has(script)) return {"", concat("python3 ", script)};
    }
    if (modules.paths.empty()) return {};
    if (const auto found = discovery_arguments(files, modules)) {
      return {"unittest", "python3 -m unittest" + as_arguments(*found)};
    }
  }
  Strings selection =
      call.empty() || call[0] != "pytest" ? Strings() : pytest_selection(files, call);
  const bool has_own_rules = has_any_of(
      files.text_of("pyproject.toml setup.cfg tox.ini pytest.ini"), "python_files --doctest-");
  if (selection.empty() && !has_own_rules) {
    if (modules.paths.empty()) return {};
    // By itself, pytest does not look in test.py or app/tests.py.
    if (std::ranges::none_of(modules.paths, is_pytest_module)) {
      selection = {"-o", "python_files=test*.py *_test.py *_tests.py */tests/__init__.py"};
    }
  }
  return {"pytest", "python3 -m pytest" + as_arguments(selection)};
}

// What setup installs comes first, then the project's virtualenv, then the caller's PATH.
std::string python_environment(const Project& project) {
  const ProjectFiles& files = project.files;
  std::string text, paths;
  for (const char* name : {".venv", "venv"}) {
    if (const auto found = project.installed(concat(name, "/pyvenv.cfg"))) {
      if (!found->starts_with('/')) paths += "\"$PWD\"/";
      paths += shell_quote(concat(parent_path(*found), "/bin:"));
    }
  }
  if (paths.empty() && files.has("poetry.lock")) {
    text = "kept=$(poetry env info --path 2>/dev/null); ";
    paths = "\"${kept:+$kept/bin:}\"";
  }
  text += concat("own=\"$HOME/.cordon-venv$PWD\"; export PATH=\"$own/bin:\"", paths, "\"$PATH\"");
  // An installed copy of the project must not be tested in place of this one.
  const auto is_root = [&](const std::string& folder) {
    const std::string named = concat("\"", folder, "\" '", folder, "'");
    return files.has_folder(folder) && !files.has(folder + "/__init__.py") &&
           (folder == "src" || has_any_of(files.text_of("setup.py pyproject.toml"), named));
  };
  for (const char* folder : {"src", "lib", "python"}) {
    if (!is_root(folder)) continue;
    text += concat(" PYTHONPATH=\"$PWD/", folder, "${PYTHONPATH:+:$PYTHONPATH}\"");
    break;
  }
  for (const auto& line : ini_lines(files.text("tox.ini"), "testenv", "setenv")) {
    const auto words = words_in(line, "_.");
    if (words.size() == 2 && words[0] == "DJANGO_SETTINGS_MODULE") {
      text += concat(" ", words[0], "=", words[1]);
    }
  }
  return text;
}

std::string with_each(std::string_view option, const Strings& values) {
  std::string text;
  for (const auto& value : values) text += concat(" ", option, " ", shell_quote(value));
  return text;
}

// A package that cannot be installed keeps no other out, since the tests may not need it.
std::string install_script(const ProjectFiles& files, const PythonRequirements& needs,
                           const std::string& runner) {
  std::string script;
  if (files.has("uv.lock")) {
    script += concat("command -v uv >/dev/null && UV_PROJECT_ENVIRONMENT=\"$own\" uv sync --frozen",
                     with_each("--extra", needs.extras), with_each("--group", needs.groups),
                     " && return\n");
  }
  script += "python3 -m venv --system-site-packages \"$own\" || return\nhash -r\n";
  if (files.has("poetry.lock")) {
    script += concat("command -v poetry >/dev/null && VIRTUAL_ENV=\"$own\" poetry install -n",
                     with_each("--extras", needs.extras), with_each("--with", needs.poetry_groups),
                     " && return\n");
  }
  const bool is_package =
      files.has("setup.py") || has_any_of(files.text("pyproject.toml"), "[project] [build-system]");
  Strings items = needs.specifiers;
  if (!runner.empty()) items.push_back(runner);
  for (const auto& file : needs.requirement_files) items.push_back("--requirement=" + file);
  if (is_package) items.emplace_back("--editable=.");
  const Strings names(needs.for_tests.begin(), needs.for_tests.end());
  return concat(
      script, "set --", as_arguments(items), "\npython3 -m pip install \"$@\" && return\n",
      "for one in \"$@\"; do python3 -m pip install -q --retries 0 \"$one\"; done\n", "for one in",
      as_arguments(names), "; do has $one || python3 -m pip install -q --retries 0 $one; done\n");
}

void add_python_setup(Project& project, const PythonRequirements& needs, const PythonTests& tests) {
  const std::string runner = is_one_of(tests.runner, "pytest django") ? tests.runner : "";
  Strings essential, all(needs.for_tests.begin(), needs.for_tests.end());
  if (!runner.empty()) essential.push_back(runner);
  for (const auto& name : all) {
    if (runner == "pytest" && name.starts_with("pytest-") &&
        !is_one_of(name.substr(name.find('-') + 1), kOptionalPlugins)) {
      essential.push_back(name);
    }
  }
  if (!runner.empty()) all.push_back(runner);
  const bool installs = !all.empty() && project.ask_to_fetch();
  if (!installs && essential.empty()) return;
  std::string script = concat("# is what the tests need installed?\n", kHasPackages);
  if (installs) {
    script += concat("install() {\n", install_script(project.files, needs, runner), "}\nhas",
                     as_arguments(all), " && exit\ninstall\n");
  }
  project.add_setup(concat(script, "has", as_arguments(essential))).only_checks = !installs;
}

// A module that fails to import is a missing dependency only if the project says that it needs it.
Strings import_errors(const ProjectFiles& files, const PythonRequirements& needs) {
  constexpr size_t kMost = 2000;
  std::set<std::string> modules{"pytest"};
  for (std::string name : needs.mentioned) {
    if (modules.size() > kMost) break;
    if (const auto known = modules_by_package().find(name); known != modules_by_package().end()) {
      for (const auto module : split(known->second, ' ')) modules.emplace(module);
    }
    std::ranges::replace(name, '-', '_');
    modules.insert({name, name.substr(0, name.find('_'))});
    for (const std::string_view prefix : {"python_", "py", "django_"}) {
      if (name.starts_with(prefix)) modules.insert(name.substr(prefix.size()));
    }
  }
  // The last is about a project that has to be installed to know its own version.
  Strings errors{"No module named pytest", "error: unrecognized arguments: --",
                 "Unknown config option",  "Missing required plugins",
                 "PackageNotFoundError: ", "._version'"};
  if (needs.mentioned.contains("pytest-mock")) errors.emplace_back("fixture 'mocker' not found");
  if (needs.mentioned.contains("pytest-benchmark") || needs.mentioned.contains("pytest-codspeed")) {
    errors.emplace_back("fixture 'benchmark' not found");
  }
  for (const auto& name : modules) {
    const bool is_own = files.has_any(concat(name, ".py src/", name, ".py")) ||
                        files.has_folder(name) || files.has_folder("src/" + name);
    if (!is_own) errors.push_back(concat("No module named '", name, "'"));
  }
  return errors;
}

void add_python_linters(Project& project) {
  const ProjectFiles& files = project.files;
  const std::string settings = files.text_of("pyproject.toml setup.cfg tox.ini");
  if (files.has_any("ruff.toml .ruff.toml") || has_text(settings, "[tool.ruff")) {
    project.add_advisory("lint", "ruff check --no-fix .");
  } else if (files.has(".flake8") || has_text(settings, "[flake8]")) {
    project.add_advisory("lint", "flake8 --extend-exclude .venv,venv,site-packages");
  }
  if (has_text(settings, "[tool.ruff.format]") || project.uses("ruff format")) {
    project.add_advisory("format", "ruff format --check .");
  } else if (has_text(settings, "[tool.black]")) {
    project.add_advisory("format", "black --check .");
  }
}

}  // namespace

void detect_python(Project& project) {
  const ProjectFiles& files = project.files;
  const TestModules modules = find_test_modules(files);
  if (!files.has_any(kPythonManifests)) {
    // Deeper tests belong to a project in a subfolder, and those beside another manifest to its
    // tool.
    const auto is_near_top = [&](std::string_view path) {
      const std::string top(path.substr(0, path.find('/')));
      return top == path || top.starts_with("test") || files.has(top + "/__init__.py");
    };
    if (std::ranges::none_of(modules.paths, is_near_top) || project.has_other_tests ||
        !project.makefile.test_target().empty()) {
      return;
    }
  }
  const PythonRequirements needs(files);
  const PythonTests tests = choose_runner(project, modules, needs);
  if (tests.run.empty()) return;
  project.begin("python", python_environment(project));
  add_python_setup(project, needs, tests);
  project.add_advisory("syntax",
                       "python3 -I -m compileall -q -x '/(\\..*|venv|site-packages|node_modules|"
                       "tests?|testdata|fixtures|templates?|docs?|examples?)/' .");
  if (has_text(files.text("setup.py"), "ext_modules") &&
      !files.ending_in(".c .cc .cpp .cxx .pyx .i .f .f90").empty()) {
    project.add_stage("build", "python3 setup.py build_ext --inplace --force").patterns.missing = {
        "No module named", "Python.h: No such file",
        "invalid pyproject.toml config"};  // by a setuptools that is too old
  }
  OutputPatterns& test = project.add_test(tests.run, tests.runner).patterns;
  test.missing = import_errors(files, needs);
  test.no_tests = {"no tests ran", "collected 0 items", " deselected in ", "Ran 0 tests"};
  test.some_tests = {" passed"};
  test.no_tests_status = 5;
  test.no_tests_error = test.no_tests;
  add_python_linters(project);
}

}  // namespace cordon::verify
