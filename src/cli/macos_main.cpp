// `cordon` on macOS is one program.

#include "cli/commands.hpp"

int main(int count, char** words) { return cordon::cli::dispatch({}, count, words); }
