#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "base/error.hpp"
#include "policy/options.hpp"
#include "runner/runner.hpp"

// Each command takes the words after its name and returns the exit status.
namespace cordon::cli {

inline constexpr int kRefused = 125;

int run_command(Arguments& arguments);
int start_command(Arguments& arguments);
int exec_command(Arguments& arguments);
int stop_command(Arguments& arguments);
int ps_command(Arguments& arguments);
int cp_command(Arguments& arguments);
int snapshot_command(Arguments& arguments);
int policy_command(Arguments& arguments);
int image_command(Arguments& arguments);
int batch_command(Arguments& arguments);
int serve_pool_command(Arguments& arguments);
int complete_command(Arguments& arguments);
int state_command(Arguments& arguments);
int cache_command(Arguments& arguments);
int verify_command(Arguments& arguments);
int diff_command(Arguments& arguments);
int apply_command(Arguments& arguments);
int fingerprint_command(Arguments& arguments);
int doctor_command(Arguments& arguments);
int conformance_command(Arguments& arguments);

struct Command {
  std::string_view name;
  int (*function)(Arguments&);
  std::string_view summary;  // empty for one that only Cordon itself calls
};
// Does all of main(). The program has the commands of every system, and those of `own`.
int dispatch(std::span<const Command> own, int count, char** words);

// Applies the current option if `run`, `verify`, `batch` and `policy` all take it.
bool take_shared_option(Arguments& arguments, RunRequest& request);
// Applies the current option if it is --receipt, --changes or --save-image.
bool take_result_option(Arguments& arguments, RunRequest& request);
// Says why a command ended, and returns the exit status.
int report_ending(const Receipt& receipt, bool can_be_explained = false);
// Prints `help` and exits if the current option asks for that, and refuses the option otherwise.
[[noreturn]] void help_or_refuse(Arguments& arguments, std::string_view help);
// Calls `take_option` for each option, before or after other words, and returns those words.
Strings read_words(Arguments& arguments, const std::function<void()>& take_option);
// Calls `take_option` for each option ahead of a command. It returns the first mistake, and reads
// on after it, so that the result still goes where it was asked for.
std::optional<Refusal> read_past_mistakes(Arguments& arguments,
                                          const std::function<void()>& take_option);
extern const std::string_view kPolicyOptionsHelp;

// Returns "" if the folder has been deleted.
std::string current_folder();
// Prints the cause and the fix, and returns kRefused.
int report_error(const std::exception& error);
// Gives 0, 1 and 2 something to refer to, so that no file that is opened later becomes one of them.
void fill_standard_descriptors();

}  // namespace cordon::cli
