#include "base/path.hpp"
#include "verify/detect/detect.hpp"

namespace cordon::verify {
namespace {

constexpr const char* kManifests =
    "pyproject.toml setup.py setup.cfg pytest.ini tox.ini Pipfile requirements.txt conftest.py";
constexpr const char* kRequirements =
    "requirements.txt requirements-dev.txt requirements-test.txt requirements_dev.txt "
    "dev-requirements.txt test-requirements.txt";

// Fails unless pytest, its declared plugins and what the project needs to run are installed. It
// reads no code. Its arguments are the files of requirements.
constexpr const char* kFindMissing = R"py(import importlib.metadata as metadata, os, re, sys
lines, for_tests = ["pytest"], []
for path in filter(os.path.isfile, sys.argv[1:]):
    data = open(path, "rb").read()
    wide = data[:2] in (b"\xff\xfe", b"\xfe\xff")
    text = data.decode("utf-16" if wide else "utf-8-sig", "replace")
    (lines if path == "requirements.txt" else for_tests).extend(text.splitlines())
try:
    import tomllib
    manifest = tomllib.load(open("pyproject.toml", "rb"))
    project = manifest.get("project", {})
    lines += project.get("dependencies", [])
    for groups in project.get("optional-dependencies", {}), manifest.get("dependency-groups", {}):
        for group in "test", "tests", "testing", "dev":
            for_tests += groups.get(group, [])
except (ImportError, OSError, ValueError):
    pass
lines += [line for line in for_tests if re.match(r"(?i)\s*pytest[-_]", str(line))]
missing = []
for line in lines:
    if ";" not in line and (name := re.match(r"\s*(\w[\w.-]*)(?![\w.+:/-])", line)):
        try:
            metadata.version(name[1])
        except metadata.PackageNotFoundError:
            missing.append(name[1])
sys.exit("not installed: " + ", ".join(missing) if missing else 0))py";

bool is_test_module(std::string_view path) {
  return path.ends_with("_test.py") ||
         (path.ends_with(".py") && base_name(path).starts_with("test_"));
}

bool is_python_project(Project& project) {
  const ProjectFiles& files = project.files;
  const auto& paths = files.paths();
  const bool has_tests = std::ranges::any_of(paths, is_test_module);
  if (has_tests && files.has_any(kManifests)) return true;
  if (!project.checks.detected.empty() || project.has_make_target("test") ||
      project.has_make_target("check")) {
    return false;
  }
  // Without a manifest, only tests near the top: deeper ones belong to a project in a subfolder.
  return files.has_any(kManifests) || std::ranges::any_of(paths, [](auto path) {
           return is_test_module(path) && (folder_of(path).empty() || path.starts_with("test"));
         });
}

std::string install_script(const Project& project) {
  const ProjectFiles& files = project.files;
  std::string wanted = "pytest";
  for (const auto file : split(kRequirements, ' ')) {
    if (files.has(file)) wanted += concat(" -r ", file);
  }
  const std::string manifest = files.text_of("pyproject.toml");
  if (files.has("setup.py") || has_text(manifest, "[project]") ||
      has_text(manifest, "[build-system]")) {
    wanted += " -e '.[test,tests,testing,dev]'";
  }
  return concat(files.has("uv.lock")
                    ? "if command -v uv >/dev/null; then\n"
                      "  UV_PROJECT_ENVIRONMENT=\"$own\" exec uv sync --frozen\nfi\n"
                    : "",
                "python3 -m venv \"$own\" && \"$own/bin/python3\" -m pip install ", wanted);
}

// A module that fails to import is a missing dependency only if the project says that it needs it.
Strings import_errors(const ProjectFiles& files) {
  constexpr size_t kMost = 500;
  const std::string text =
      lowercase(files.text_of(concat(kRequirements, " pyproject.toml setup.py")));
  Strings errors{"No module named pytest"};
  for (size_t at = 0; at < text.size() && errors.size() < kMost;) {
    const size_t end =
        std::min(text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-", at), text.size());
    std::string name = text.substr(at, end - at);
    std::ranges::replace(name, '-', '_');
    const bool is_own = files.has_any(concat(name, ".py src/", name, ".py")) ||
                        files.has_folder(name) || files.has_folder("src/" + name);
    const bool starts_item = at == 0 || contains(std::string_view("\n\"'"), text[at - 1]);
    const bool is_value = at >= 3 && text.compare(at - 3, 2, "= ") == 0;  // as in: name = "mine"
    if (!name.empty() && starts_item && !is_value && !is_own) {
      errors.push_back(concat("No module named '", name, "'"));
    }
    at = end + 1;
  }
  return errors;
}

}  // namespace

void detect_python(Project& project) {
  if (!is_python_project(project)) return;
  project.begin("python");
  const ProjectFiles& files = project.files;
  // What setup installs comes first, then the project's virtualenv, then the caller's PATH.
  std::string prepare = "own=\"$HOME/.cordon-venv$PWD\"; export PATH=\"$own/bin:\"";
  for (const char* name : {".venv", "venv"}) {
    if (const auto found = project.installed(concat(name, "/pyvenv.cfg"))) {
      if (!found->starts_with('/')) prepare += "\"$PWD\"/";
      prepare += shell_quote(concat(parent_path(*found), "/bin:"));
    }
  }
  prepare += "\"$PATH\"";
  // An installed copy of the project must not be tested in place of this one.
  if (files.has_folder("src") && !files.has("src/__init__.py")) {
    prepare += " PYTHONPATH=\"$PWD/src${PYTHONPATH:+:$PYTHONPATH}\"";
  }
  const size_t earlier = project.checks.stages.size();
  // -I, so that no module of the tree can stand in for one of Python's own.
  project.add_setup(
      concat("# are pytest and the project's dependencies installed?\npython3 -I -c ",
             shell_quote(concat("import site; site.addsitedir(site.getusersitepackages())\n",
                                kFindMissing)),
             " ", kRequirements,
             project.options.setup_is_online ? " && exit\n" + install_script(project) : ""));
  project.checks.setup.back().prepare = prepare;
  project.add_stage("syntax",
                    "python3 -I -m compileall -q -x "
                    "'/(\\..*|venv|site-packages|node_modules|"
                    "tests?|testdata|fixtures|templates?|docs?|examples?)/' .");
  OutputPatterns& test = project.add_stage("test", "python3 -m pytest");
  test.missing = import_errors(files);
  test.no_tests = {"no tests ran", "collected 0 items", " deselected in "};
  test.some_tests = {" passed"};
  test.no_tests_status = 5;
  test.no_tests_error = test.no_tests;
  const std::string settings = files.text_of("pyproject.toml setup.cfg tox.ini");
  if (files.has_any("ruff.toml .ruff.toml") || has_text(settings, "[tool.ruff")) {
    project.add_stage("lint", "ruff check .");
  } else if (files.has(".flake8") || has_text(settings, "[flake8]")) {
    project.add_stage("lint", "flake8 --extend-exclude .venv,venv,site-packages");
  }
  if (has_text(settings, "[tool.ruff.format]") || project.uses("ruff format")) {
    project.add_stage("format", "ruff format --check .");
  } else if (has_text(settings, "[tool.black]")) {
    project.add_stage("format", "black --check .");
  }
  for (size_t i = earlier; i < project.checks.stages.size(); ++i)
    project.checks.stages[i].prepare = prepare;
}

}  // namespace cordon::verify
