#pragma once

#include <sys/types.h>

#include <functional>

#include "base/fd.hpp"

namespace cordon {

// A network namespace that the caller is not in. It needs no privileges: whoever made a user
// namespace has every capability over what belongs to it.
class NetworkNamespace {
 public:
  explicit NetworkNamespace(Fd descriptor) : descriptor_(std::move(descriptor)) {}
  static NetworkNamespace of_process(pid_t process);
  static NetworkNamespace of_socket(int socket);
  // An empty one, which lasts as long as this object or a socket in it.
  static NetworkNamespace create();

  int descriptor() const { return descriptor_.get(); }
  // Calls `work` inside, with the caller's memory and descriptors. A socket that it makes stays in
  // the namespace wherever it is used.
  void visit(const std::function<void()>& work) const;

 private:
  Fd descriptor_;
};

}  // namespace cordon
