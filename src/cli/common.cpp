#include <array>
#include <climits>
#include <cstdlib>

#include "base/error.hpp"
#include "base/file.hpp"
#include "cli/commands.hpp"
#include "policy/values.hpp"
#include "runner/ceilings.hpp"

namespace cordon::cli {

const std::string_view kPolicyOptionsHelp = R"(
Policy:
  --policy NAME|FILE        start from a policy; options add to it
  --workspace DIR           default: the git repository around here, else this folder
  --workspace-mode MODE     write (default), read, copy or none
  --workspace-at PATH       where the workspace is inside; default: at its own path
  --git read|write          write allows commits
  --chdir DIR               default: the current folder
  --state NAME              a home that is kept between runs
  --read PATH, --write PATH             grant a path
  --read-at SRC DEST, --write-at SRC DEST   grant it at another path
  --hide PATH|PATTERN       mask files or folders; beats every grant
  --protect PATH            hide a folder, its repository and its worktrees
  --tmpfs PATH              a private, empty, writable folder
  --socket PATH, --device PATH          grant a host socket or device
  --user UID[:GID]          the identity inside
  --env NAME[=VALUE]        pass or set a variable
  --secret NAME[=HOST_NAME] pass a variable and keep its value out of the output
  --net none|host           default: none, a loopback of its own
  --allow HOST[:PORT], --allow-private HOST:PORT   a way out to this host
  --deny HOST[:PORT]        no way out to this host, even with --allow '*'
  --rule 'METHOD[,METHOD] HOST[:PORT]/PATH'        let only such requests through to the host
  --secret-for HOST[:PORT] NAME[=HOST_NAME]        add a secret to its requests, outside the sandbox
  --proxy URL               an upstream proxy for allowed hosts
  --publish [HOST_PORT:]PORT            a port inside, on the host's loopback
  --memory SIZE, --cpus N, --pids N     limits for the whole tree; 'none' lifts one
  --timeout TIME, --cpu-time TIME       wall and CPU time
  --disk SIZE               the most it may add to its copy, home and temporary folders
  --max-output SIZE, --shm-size SIZE, --rlimit NAME=VALUE
  --allow-syscall NAME, --deny-syscall NAME   a call or a @group
  --nested                  allow sandboxes inside
  --backend NAME            native, landlock, docker, podman or sandbox-exec
  --engine-socket PATH      the socket of that engine
  --image REF               the root file system: NAME, NAME:TAG or NAME@sha256:DIGEST
  --writable-root           let the command change a private copy of that, as root
  --cgroup-parent PATH      make the run's cgroup here
  --ceiling FILE            the most that the policy may ask
)";

bool take_shared_option(Arguments& arguments, RunRequest& request) {
  static const std::string folder = current_folder();
  if (arguments.is("--cgroup-parent")) {
    request.options.cgroup_parent = path_from(folder, arguments.value());
    return true;
  }
  if (arguments.is("--ceiling")) {
    const std::string path = parse_path(arguments.value());
    request.ceilings.push_back(load_ceiling(absolute_path(path, folder, current_caller().home)));
    return true;
  }
  return take_policy_option(arguments, request.policy, folder);
}

void help_or_refuse(Arguments& arguments, std::string_view help) {
  if (!arguments.is("--help") && arguments.option() != "-h") arguments.refuse_option();
  write_all(STDOUT_FILENO, help);
  std::exit(0);
}

Strings read_words(Arguments& arguments, const std::function<void()>& take_option) {
  for (Strings words;; words.push_back(arguments.word())) {
    while (arguments.next_option()) take_option();
    if (arguments.at_end()) return words;
  }
}

std::optional<Refusal> read_past_mistakes(Arguments& arguments,
                                          const std::function<void()>& take_option) {
  for (std::optional<Refusal> first;;) {
    try {
      while (arguments.next_option()) take_option();
      if (!first || !arguments.skip_stray_word()) return first;
    } catch (const Refusal& refusal) {
      if (!first) first = refusal;
    }
  }
}

std::string current_folder() {
  std::array<char, PATH_MAX> folder;
  return getcwd(folder.data(), folder.size()) ? folder.data() : "";
}

int report_error(const std::exception& error) {
  say(message_of(error));
  return kRefused;
}

void fill_standard_descriptors() {
  for (int number = 0; number < 3; ++number) {
    if (fcntl(number, F_GETFD) < 0) check(open("/dev/null", O_RDONLY), "open", "/dev/null");
  }
}

}  // namespace cordon::cli
