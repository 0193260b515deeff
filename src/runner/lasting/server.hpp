#pragma once

#include <functional>
#include <map>

#include "runner/lasting/names.hpp"
#include "runner/sandbox.hpp"

namespace cordon {

// The part of a lasting sandbox's supervisor that answers its clients. It admits commands, and
// then leaves each to its client and its parent: see confine/entry.hpp.
class SandboxServer : public Extension {
 public:
  struct Channels {
    Owner owner;
    int notices;  // a file that stderr appends to, or -1
  };
  // `on_built` is called when commands can come, with the receipt so far.
  SandboxServer(ClaimedName name, std::vector<Ceiling> ceilings, Channels channels,
                std::function<bool(const Receipt&)> on_built);

  int inits_channel() const { return entries_.second.get(); }
  void serve_for(const Sandbox& sandbox) { sandbox_ = &sandbox; }
  // Returns what has been printed since the last call.
  std::string take_notices();
  // Call it after the sandbox has ended. It frees the name, and tells the clients.
  void close(const Receipt& receipt);

  bool holds_the_start() const override { return false; }
  void attach(const BuiltSandbox& sandbox) override;
  void on_start() override;
  int descriptor() const override { return events_.get(); }
  void on_ready() override;
  void finish(Receipt& receipt) override;

 private:
  struct Client {
    enum State { kNew, kRunsCommand, kReadsRoot, kStops } state = kNew;
    Fd connection;
    std::shared_ptr<Cgroup> cgroup;
    Strings unresolved;
  };
  // A command's cgroup stays for as long as its client or any of its processes does.
  struct CgroupInUse {
    Fd lifetime;
    std::shared_ptr<Cgroup> cgroup;
  };

  void watch(int descriptor) const;
  void unwatch(int descriptor) const;
  bool has_to_wait(const Client& client) const;
  void put_off(int descriptor);
  void accept_client();
  // These return false once the client is done with.
  bool serve(Client& client);
  bool answer_call(Client& client, const Call& call);
  void admit(Client& client, const std::string& added);
  void give_file_access(const Client& client) const;
  Aftermath aftermath_for(const Client& client);
  void refuse_name();
  void stop();

  ClaimedName name_;
  const std::vector<Ceiling> ceilings_;
  const Channels channels_;
  std::function<bool(const Receipt&)> on_built_;
  const Sandbox* sandbox_ = nullptr;
  std::pair<Fd, Fd> entries_ = make_channel();
  Fd events_, users_, name_server_;
  Fd* offered_name_server_ = nullptr;
  int root_ = -1, mounts_ = -1;
  pid_t init_ = 0;
  int root_reader_ = -1;      // the client that is taking a snapshot
  std::vector<int> put_off_;  // until another client has left
  std::string own_policy_;    // as JSON
  std::map<int, Client> clients_;
  std::map<int, CgroupInUse> cgroups_;
  Strings unresolved_;
  off_t notices_taken_ = 0;
  bool is_stopped_ = false, logs_names_ = false;
};

}  // namespace cordon
