#pragma once

#include <string_view>

// The tools that `cordon doctor --tools` knows, by the words that make each print its version.
namespace cordon::conformance {

struct VersionCommands {
  std::string_view arguments, programs;
};

inline constexpr VersionCommands kVersionCommands[] = {
    // NOLINT(modernize-avoid-c-arrays)
    {"--version",
     "node npm pnpm yarn bun deno corepack tsc "
     "python python3 pip pip3 pipx uv poetry pdm pipenv hatch pytest conda mamba micromamba pixi "
     "rustup rustc cargo ruby gem bundle perl php composer mvn gradle dotnet swift dart julia R "
     "ghc cabal stack opam ocaml elixir nim crystal "
     "cc c++ gcc g++ clang clang++ gfortran nvcc make cmake meson ninja ccache pkg-config protoc "
     "git git-lfs mise asdf pyenv rbenv nodenv goenv fnm volta just terraform"},
    {"-version", "java javac kotlinc scalac ant"},
    {"version", "go zig"},
    {"-v", "lua luajit"},
    {"-V", "ssh"},
};

}  // namespace cordon::conformance
