// `cordon-helper`: every command, with the libraries that a plain run should not pay for.

#include <array>

#include "backend/container/init.hpp"
#include "cli/commands.hpp"

int main(int count, char** words) {
  using namespace cordon;
  using cli::Command;
  constexpr std::array kLinuxCommands{
      Command{"image", cli::image_command, "import, list or remove the images that --image runs"},
      Command{"serve-pool", cli::serve_pool_command, ""},
      Command{"container-init", [](Arguments&) -> int { become_container_init(); }, ""},
  };
  return cli::dispatch(kLinuxCommands, count, words);
}
