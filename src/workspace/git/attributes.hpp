#pragma once

#include <string>

#include "workspace/git/repository.hpp"

namespace cordon {

// `git` has to read the caller's own settings. Those of the repository are read, never obeyed.
CheckoutSettings read_checkout_settings(const GitPlumbing& git, const GitFolders& folders,
                                        const Caller& caller);

// Notes in `files` what a checkout of `commit` makes of each. They lie in its folder `prefix`.
// `git` is for this one call, and must have no filter in its settings.
void apply_attributes(CommitFiles& files, const std::string& commit, const std::string& prefix,
                      const CheckoutSettings& settings, const GitPlumbing& git);

// Opens the content that a pointer of git-lfs names, if the git folder has it.
Fd open_lfs_object(const std::string& git_folder, std::string_view pointer);
std::string lfs_pointer(const Digest& digest, uint64_t size);

}  // namespace cordon
