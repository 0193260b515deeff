#include "verify/cache/use_watch.hpp"

namespace cordon::verify {

UseWatch::UseWatch(const std::string& /*top*/, Strings paths) : paths_(std::move(paths)) {}

Paths UseWatch::used() && { return {paths_.begin(), paths_.end()}; }

}  // namespace cordon::verify
