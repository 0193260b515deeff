// `cordon` on macOS is one program.

#include "cli/dispatch.hpp"

int main(int count, char** words) { return cordon::cli::dispatch({}, count, words); }
