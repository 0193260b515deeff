#include <stdexcept>

#include "supervise/stdio/pipes.hpp"

namespace cordon {

// /dev/fd gives no more than a copy of the descriptor, so the rest is never called.
bool pipes_can_be_reopened() { return false; }

std::unique_ptr<Input> lend_pipe(int /*given*/, Pipe /*inner*/) {
  throw std::logic_error("macOS has no tee");
}
ssize_t move_between_pipes(int /*from*/, int /*to*/) {
  throw std::logic_error("macOS has no splice");
}
void widen_pipe(int /*fd*/) {}

}  // namespace cordon
