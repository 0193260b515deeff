#pragma once

#include <poll.h>
#include <termios.h>

#include <optional>

#include "base/fd.hpp"
#include "confine/private_terminal.hpp"
#include "supervise/stdio/pump.hpp"

namespace cordon {

// The caller's terminal. The command gets a private one, since on a shared one it could take the
// foreground and read what is typed for others.
//
// A run that is a shell's foreground job relays keys from the start. Any other leaves them alone
// until the command reads its terminal, so that it takes nothing that was typed for a pager.
class Terminal {
 public:
  Terminal(int outer, bool is_input, bool in_pipeline);
  ~Terminal() { release(); }

  PrivateTerminal wanted() const;
  void attach(Fd master);
  int master() const { return master_.get(); }
  void copy_size() const;

  bool in_foreground() const;
  bool command_has_it() const { return command_has_it_; }
  void give_to_command() { command_has_it_ = true; }
  // Relays keys if the command has the terminal and the run is in the foreground.
  void update();
  // Stops relaying, and puts the caller's settings back.
  void release();
  bool is_relaying() const { return keys_.has_value(); }
  // Whether update() has to be called again soon: a shell does not signal `fg` to a running job.
  bool awaits_foreground() const { return command_has_it_ && master_ && !is_relaying(); }

  pollfd interest() const;
  // Returns true if keys are waiting for a command that does not have the terminal yet.
  bool advance(short events);

  // Whether the key for SIGINT or SIGTSTP has been typed since the last call.
  bool take_typed(int control_index);

 private:
  int outer_;
  bool listens_;  // typed lines are for this run, even if the command only polls for them
  bool from_start_;
  bool command_has_it_;
  termios settings_{};
  std::optional<termios> saved_;
  Fd master_;
  std::optional<Pump> keys_;
  bool typed_interrupt_ = false, typed_suspend_ = false;
};

}  // namespace cordon
