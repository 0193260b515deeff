#pragma once

#include <sys/stat.h>

#include <functional>
#include <string>

#include "backend/container/record.hpp"
#include "base/poller.hpp"
#include "base/program.hpp"
#include "base/scratch.hpp"
#include "host/facts.hpp"
#include "image/store.hpp"

namespace cordon {

// An engine that takes longer over one request is taken for broken.
inline constexpr int kEnginePatienceMs = 120'000;

// Runs the engine's client once. The client is killed if this object is destroyed first.
class ClientCall {
 public:
  explicit ClientCall(HostCommand command);

  // The descriptor becomes readable once the client has ended.
  int descriptor() const { return ended_.get(); }
  bool ends_by(uint64_t time_ms) const { return wait_until_ready({ended_.get(), POLLIN}, time_ms); }
  Captured finish();

 private:
  Fd out_, err_, ended_;
  Process process_;
};

// Talks to a local Docker or Podman, through its own client.
class Engine {
 public:
  Engine(const Policy& policy, const HostFacts& facts);

  const std::string& name() const { return name_; }
  bool is_podman() const { return name_ == "podman"; }
  // Returns whether it runs as the caller, with no daemon, and the caller is not root.
  bool is_rootless() const { return socket_.empty() && geteuid() != 0; }
  const std::string& client() const { return client_; }
  const std::string& socket() const { return socket_; }
  std::string hash_client() const;

  // Throws if the client is no longer the file that was found.
  HostCommand command(const Strings& arguments) const;

  // Refuses an image that is absent or has a VOLUME. What a digest names cannot change, so the
  // answer is kept for later runs; `afresh` finds out whether the image is still there.
  EngineImage find_image(const ImageReference& reference, bool afresh = false) const;
  // These two throw if the engine has no answer, however often it is asked.
  ContainerState state_of(const std::string& container) const;
  // Calls `end_it`, which has the container's init end, and waits for the engine's record of that.
  ContainerState final_state(const std::string& container, uint64_t start_took_ms,
                             const std::function<void()>& end_it) const;

  // Records a name for a new container. The record stays until remove() succeeds. That throws if it
  // fails.
  ClaimedFolder claim_container() const;
  void remove(const std::string& claim) const;
  // Removes the containers of runs that were killed.
  void sweep() const;

  // Returns a private folder for what this user keeps about this engine.
  std::string own_folder(const std::string& part) const;

 private:
  EngineReply request(std::string_view line) const;
  // Sends `line` to the socket, or runs the client if there is none. Throws the engine's error.
  std::string ask(const Strings& arguments, std::string_view line, uint64_t also_good = 0) const;
  void remove_once(const std::string& claim) const;
  Captured call(const Strings& arguments) const { return ClientCall(command(arguments)).finish(); }
  std::string ask_about(const ImageReference& reference, const std::string& id) const;

  std::string name_, socket_, client_;
  ImageStore store_;
  Fd client_file_;
  struct stat client_status_ {};
  Strings environment_;
};

// Returns the line of a client's stderr that says what went wrong.
std::string complaint(const Captured& call);

}  // namespace cordon
