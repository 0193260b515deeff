#pragma once

#include <string_view>

#include "policy/options.hpp"
#include "runner/runner.hpp"

// Each command takes the words after its name and returns the exit status.
namespace cordon::cli {

inline constexpr int kRefused = 125;

int run_command(Arguments& arguments);
int policy_command(Arguments& arguments);
int image_command(Arguments& arguments);
int batch_command(Arguments& arguments);
int serve_pool_command(Arguments& arguments);
int complete_command(Arguments& arguments);
int state_command(Arguments& arguments);
int verify_command(Arguments& arguments);
int diff_command(Arguments& arguments);
int apply_command(Arguments& arguments);
int fingerprint_command(Arguments& arguments);

// Applies the current option if `run`, `verify`, `batch` and `policy` all take it.
bool take_shared_option(Arguments& arguments, RunRequest& request);
// Prints `text` and exits if the current option asks for help.
void offer_help(Arguments& arguments, std::string_view text);
extern const std::string_view kPolicyOptionsHelp;

// Empty if it has been deleted.
std::string current_folder();
// Prints the cause and the fix, and returns kRefused.
int report_error(const std::exception& error);
// Gives 0, 1 and 2 something to refer to, so that no file that is opened later becomes one of them.
void fill_standard_descriptors();

}  // namespace cordon::cli
