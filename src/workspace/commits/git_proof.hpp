#pragma once

#include <string>

#include "base/scratch.hpp"

// A command can make a repository, and in it a folder that looks like the work of a killed run. So
// each real one has a proof: a folder in the scratch root, which no sandbox sees. It says where the
// work is, and holds the notes of git_record.hpp, which decide what the host does with it.
namespace cordon {

// Where the proof of the work in this folder is, if it has one.
std::string proof_of(const std::string& work);

void make_proof(const ClaimedFolder& work);
// Whether this user's Cordon made the open folder.
bool is_proven(const Fd& work);

}  // namespace cordon
