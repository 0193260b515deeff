#include <csignal>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/program.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "host/resolve.hpp"
#include "image/draft.hpp"
#include "image/export.hpp"
#include "image/import.hpp"

namespace cordon::cli {
namespace {

constexpr std::string_view kImageHelp = R"(Usage: cordon image pull [--plain-http] REF
       cordon image import [--name NAME] FILE
       cordon image export REF FILE
       cordon image list [--quiet | --json]
       cordon image tag REF NAME
       cordon image remove REF

Keeps the images that --image runs. import reads a docker save archive, an OCI layout, a skopeo dir:
folder, or a tar or folder of a root file system. FILE may be - for stdin or stdout. pull and import
print the pinned reference.

  --plain-http              pull from a registry that has no TLS
  --name NAME               the image's name, or NAME:TAG
  --quiet                   list only the references
  --json                    list them as JSON
)";

// A line for each layer, and one every few seconds within a step that takes long.
class ProgressLines {
 public:
  void operator()(const ImportProgress& progress) {
    constexpr uint64_t kEveryMs = 2000;
    const auto& [step, name, layer, layers, done, size] = progress;
    const bool is_layer = step == ImportProgress::kUnpacking;
    const bool is_new = is_layer && (layer != layer_ || done < done_);
    if (is_layer) std::tie(layer_, done_) = std::pair(layer, done);
    if (!is_new && monotonic_ms() < shown_at_ + kEveryMs) return;
    shown_at_ = monotonic_ms();
    const std::string amount =
        size == 0 ? concat(done >> 20, " MiB so far")
                  : concat(is_new ? "" : concat(std::min(done, size) * 100 / size, "% of "),
                           (size >> 20) + 1, " MiB");
    if (step == ImportProgress::kReading) return say(concat("reading the archive: ", amount));
    if (!is_layer) return say(concat("fetching ", name, ": ", amount));
    say(concat("unpacking ", name, ": layer ", layer, " of ", layers, ", ", amount));
  }

 private:
  size_t layer_ = 0;
  uint64_t done_ = 0, shown_at_ = monotonic_ms();
};

volatile std::sig_atomic_t ending_signal = 0;

void note_ending_signal(int signal) {
  ending_signal = signal;
  std::signal(signal, SIG_DFL);  // a second one does not wait
}

void stop_if_asked() {
  if (ending_signal != 0) throw SystemError("go on", EINTR);
}

// A draft can take gigabytes, so a signal to end waits until it has been removed.
void until_signal(const std::function<void(const ProgressReport&)>& work) {
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    struct sigaction action {};
    if (sigaction(signal, nullptr, &action) < 0 || action.sa_handler == SIG_IGN) continue;
    action.sa_handler = note_ending_signal;
    action.sa_flags = 0;  // so that a read of a silent pipe ends
    sigaction(signal, &action, nullptr);
  }
  std::signal(SIGPIPE, SIG_IGN);  // progress that no one reads is no reason to stop
  std::signal(SIGCHLD, SIG_DFL);
  ProgressLines lines;
  try {
    work([&](const ImportProgress& progress) {
      stop_if_asked();
      lines(progress);
    });
    if (ending_signal != 0) raise(ending_signal);
  } catch (const std::exception&) {
    if (ending_signal != 0) raise(ending_signal);
    throw;
  }
}

void print(const Strings& lines) {
  for (const auto& line : lines) write_all(STDOUT_FILENO, printable(line) + "\n");
}

std::string rounded_size(uint64_t bytes) {
  const uint64_t tenths = (bytes * 10 + (1 << 20) - 1) >> 20;
  return tenths < 100 ? concat(tenths / 10, ".", tenths % 10, "M") : concat(tenths / 10, "M");
}

std::string rounded_age(time_t since) {
  const time_t seconds = std::max<time_t>(time(nullptr) - since, 0);
  for (const auto& [unit, length] : {std::pair{"d", 86400}, {"h", 3600}, {"m", 60}}) {
    if (seconds >= length) return concat(seconds / length, unit);
  }
  return concat(seconds, "s");
}

void print_image_table(const std::vector<ListedReference>& images) {
  std::vector<Strings> rows;
  if (isatty(STDOUT_FILENO) != 0) rows.push_back({"REFERENCE", "TAGS", "SIZE", "AGE"});
  for (const auto& [reference, tags, size, added] : images) {
    rows.push_back(
        {reference, tags.empty() ? "-" : join(tags, ","), rounded_size(size), rounded_age(added)});
  }
  for (size_t column = 0; column < 3; ++column) {
    size_t width = 0;
    for (const Strings& row : rows) width = std::max(width, row[column].size());
    for (Strings& row : rows) row[column].resize(width, ' ');
  }
  for (const Strings& row : rows) print({join(row, "  ")});
}

void list_images_as(const ImageStore& store, const Strings& options) {
  const std::vector<ListedReference> images = store.list();
  if (contains(options, "--json")) {
    Json list = Json::array();
    for (const auto& [reference, tags, size, added] : images) {
      list.push_back(
          {{"reference", reference}, {"tags", tags}, {"size_bytes", size}, {"added", added}});
    }
    write_all(STDOUT_FILENO, json_text(list, true));
  } else if (contains(options, "--quiet")) {
    for (const ListedReference& image : images) print({image.reference});
  } else {
    print_image_table(images);
  }
}

// A project could hold a program of that name, so none is taken from the workspace.
std::string find_skopeo(const Caller& caller) {
  Resolver resolver;
  const auto workspace = resolve_policy({}, caller, resolver).policy.workspace.path;
  auto found = find_host_program("skopeo", workspace ? resolver.resolve(*workspace).real : "");
  if (!found) {
    throw Refusal("to pull an image needs skopeo, which is not on PATH",
                  "install it: sudo apt-get install skopeo (or dnf install skopeo)");
  }
  return std::move(*found);
}

// The file appears whole or not at all.
void export_to(const ImageStore& store, const std::string& reference, const std::string& file) {
  struct stat status {};
  if (file == "-" || (stat(file.c_str(), &status) == 0 && !S_ISREG(status.st_mode))) {
    const Fd stream = file == "-" ? Fd(dup(STDOUT_FILENO)) : open_file(file, O_WRONLY | O_NOCTTY);
    if (isatty(stream.get()) != 0) {
      throw Refusal("the image would be written to a terminal", "name a file, or pipe it");
    }
    return export_image(store, reference, stream.get(), stop_if_asked);
  }
  const std::string path = path_from(current_folder(), file);
  const std::string draft = concat(parent_path(path), "/.", random_name());
  const Fd output(
      check(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), "write", path));
  try {
    export_image(store, reference, output.get(), stop_if_asked);
    check(rename(draft.c_str(), path.c_str()), "write", path);
  } catch (const std::exception&) {
    unlink(draft.c_str());
    throw;
  }
}

}  // namespace

int image_command(Arguments& arguments) {
  ImageName name;
  Strings options;
  const Strings words = read_words(arguments, [&] {
    if (arguments.is("--name")) {
      name = parse_image_name(arguments.value());
    } else if (!arguments.is("--plain-http") && !arguments.is("--quiet") &&
               !arguments.is("--json")) {
      help_or_refuse(arguments, kImageHelp);
    }
    options.emplace_back(arguments.option());
  });
  const auto is = [&](std::string_view command, size_t values, const Strings& own_options = {}) {
    if (words.size() != values + 1 || words[0] != command) return false;
    for (const auto& option : options) {
      if (contains(own_options, option)) continue;
      throw Refusal(concat("image ", command, " does not take ", option),
                    "see cordon image --help");
    }
    return true;
  };
  const Caller caller = current_caller();
  const ImageStore store(caller);
  if (is("list", 0, {"--quiet", "--json"})) {
    list_images_as(store, options);
  } else if (is("pull", 1, {"--plain-http"})) {
    const PullRequest request{words[1], !options.empty(), find_skopeo(caller)};
    until_signal([&](const auto& report) { print({pull_image(store, request, report).text()}); });
  } else if (is("import", 1, {"--name"})) {
    until_signal([&](const auto& report) { print(import_images(store, words[1], name, report)); });
  } else if (is("export", 2)) {
    until_signal([&](const auto&) { export_to(store, words[1], words[2]); });
  } else if (is("tag", 2)) {
    print({tag_image(store, words[1], parse_image_name(words[2])).text()});
  } else if (is("remove", 1)) {
    remove_image(store, words[1]);
  } else {
    throw Refusal(
        "image takes 'pull REF', 'import FILE', 'export REF FILE', 'list', "
        "'tag REF NAME' or 'remove REF'",
        "see cordon image --help");
  }
  return 0;
}

}  // namespace cordon::cli
