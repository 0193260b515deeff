#include <csignal>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "image/import.hpp"

namespace cordon::cli {
namespace {

constexpr std::string_view kImageHelp = R"(Usage: cordon image import [--name NAME] FILE
       cordon image list
       cordon image remove REF

Keeps the images that --image runs. FILE is a docker save archive, an OCI layout or a skopeo dir:
folder, or - for stdin. import prints the pinned reference.

  --name NAME               the name in that reference
)";

// A line for each layer, and one every few seconds within a large one.
class ProgressLines {
 public:
  void operator()(const ImportProgress& progress) {
    constexpr uint64_t kEveryMs = 2000;
    const bool is_new = progress.layer != layer_ || (layer_ > 0 && progress.done < done_);
    layer_ = progress.layer;
    done_ = progress.done;
    if (!is_new && monotonic_ms() < shown_at_ + kEveryMs) return;
    shown_at_ = monotonic_ms();
    if (layer_ == 0) return say(concat("reading the archive: ", done_ >> 20, " MiB"));
    say(concat("unpacking ", progress.name, ": layer ", progress.layer, " of ", progress.layers,
               ", ", is_new ? "" : concat(progress.done * 100 / progress.size, "% of "),
               (progress.size >> 20) + 1, " MiB"));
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

// A draft can take gigabytes, so a signal to end waits until it has been removed.
Strings import_until_signal(const ImageStore& store, const std::string& path,
                            const std::string& name) {
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    struct sigaction action {};
    if (sigaction(signal, nullptr, &action) < 0 || action.sa_handler == SIG_IGN) continue;
    action.sa_handler = note_ending_signal;
    action.sa_flags = 0;  // so that a read of a silent pipe ends
    sigaction(signal, &action, nullptr);
  }
  std::signal(SIGPIPE, SIG_IGN);  // progress that no one reads is no reason to stop
  ProgressLines lines;
  try {
    Strings references = import_images(store, path, name, [&](const ImportProgress& progress) {
      if (ending_signal != 0) throw SystemError("go on", EINTR);
      lines(progress);
    });
    if (ending_signal != 0) raise(ending_signal);
    return references;
  } catch (const std::exception&) {
    if (ending_signal != 0) raise(ending_signal);
    throw;
  }
}

void print(const Strings& lines) {
  for (const auto& line : lines) write_all(STDOUT_FILENO, printable(line) + "\n");
}

}  // namespace

int image_command(Arguments& arguments) {
  std::string name;
  const Strings words = read_words(arguments, [&] {
    if (!arguments.is("--name")) help_or_refuse(arguments, kImageHelp);
    const std::string given = arguments.value();
    name = image_name(given);
    if (name.empty()) {
      throw Refusal(concat(quote(given), " is not an image's name"),
                    "use letters, digits and . _ - /");
    }
  });
  const ImageStore store(current_caller());
  if (words == Strings{"list"}) {
    print(store.list());
  } else if (words.size() == 2 && words[0] == "import") {
    print(import_until_signal(store, words[1], name));
  } else if (words.size() == 2 && words[0] == "remove") {
    store.remove(words[1]);
  } else {
    throw Refusal("image takes 'import FILE', 'list' or 'remove REF'", "see cordon image --help");
  }
  return 0;
}

}  // namespace cordon::cli
