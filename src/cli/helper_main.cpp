// `cordon-helper`: every command, with the libraries that a plain run should not pay for.

#include <array>

#include "backend/container/init.hpp"
#include "cli/commands.hpp"

int main(int count, char** words) {
  using namespace cordon;
  using cli::Command;
  constexpr std::array kLinuxCommands{
      Command{"start", cli::start_command, "build a sandbox, and leave it running"},
      Command{"exec", cli::exec_command, "run a command in a running sandbox"},
      Command{"cp", cli::cp_command, "copy files into or out of a running sandbox"},
      Command{"snapshot", cli::snapshot_command, "keep a running sandbox's root as an image"},
      Command{"ps", cli::ps_command, "list your running sandboxes"},
      Command{"stop", cli::stop_command, "end a running sandbox"},
      Command{"image", cli::image_command, "import, list or remove the images that --image runs"},
      Command{"serve-pool", cli::serve_pool_command, ""},
      Command{"container-init", [](Arguments&) -> int { become_container_init(); }, ""},
  };
  return cli::dispatch(kLinuxCommands, count, words);
}
