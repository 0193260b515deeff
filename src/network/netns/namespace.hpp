#pragma once

#include <functional>
#include <vector>

#include "base/fd.hpp"

namespace cordon {

// This is a network namespace that the caller is not in. It needs no privileges: whoever made a
// user namespace has every capability over what belongs to it.
class NetworkNamespace {
 public:
  explicit NetworkNamespace(Fd descriptor) : descriptor_(std::move(descriptor)) {}
  static NetworkNamespace of_socket(int socket);
  // Makes an empty namespace, which lasts as long as this object or a socket in it.
  static NetworkNamespace create();

  int descriptor() const { return descriptor_.get(); }
  // Calls `work` inside, with the caller's memory and descriptors. A socket that it makes stays in
  // the namespace wherever it is used.
  void visit(const std::function<void()>& work) const;

 private:
  Fd descriptor_;
};

// Makes TCP sockets in another network namespace, several at a time.
class SocketSupply {
 public:
  explicit SocketSupply(const NetworkNamespace& source) : source_(source) {}
  // Returns no socket, and sets errno, on failure.
  Fd take(bool v4);

 private:
  const NetworkNamespace& source_;
  std::vector<Fd> v4_, v6_;
};

}  // namespace cordon
