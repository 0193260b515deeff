#include "supervise/stdio/terminal.hpp"

#include <fcntl.h>

#include <csignal>
#include <utility>

#include "base/error.hpp"

namespace cordon {

Terminal::Terminal(int outer, bool is_input, bool in_pipeline)
    : outer_(outer), listens_(is_input && !in_pipeline) {
  const bool is_job = getpgrp() == getpid() || tcgetpgrp(outer) < 0;
  from_start_ = command_has_it_ = listens_ && is_job && in_foreground();
  check(tcgetattr(outer, &settings_), "read the terminal's settings");
  if (!from_start_) {
    // These may be a pager's or a shell's settings. The caller's terminal still translates output.
    settings_.c_iflag |= ICRNL;
    settings_.c_lflag |= ICANON | ECHO | ISIG | IEXTEN;
    settings_.c_lflag &= ~TOSTOP;
    settings_.c_oflag &= ~OPOST;
    // It tells that the command reads its terminal. If the command inherited it as ignored, as
    // under tmux or in a shell's $(...), the read would fail instead.
    std::signal(SIGTTIN, SIG_DFL);
  }
}

PrivateTerminal Terminal::wanted() const {
  PrivateTerminal terminal{settings_, {}, from_start_};
  ioctl(outer_, TIOCGWINSZ, &terminal.size);
  return terminal;
}

void Terminal::attach(Fd master) {
  master_ = std::move(master);
  copy_size();
  update();
}

void Terminal::copy_size() const {
  winsize size{};
  if (master_ && ioctl(outer_, TIOCGWINSZ, &size) == 0) ioctl(master_.get(), TIOCSWINSZ, &size);
}

bool Terminal::in_foreground() const {
  const pid_t group = tcgetpgrp(outer_);
  return group < 0 || group == getpgrp();
}

void Terminal::update() {
  if (!command_has_it_ || !master_ || !in_foreground()) return release();
  if (is_relaying()) return;
  termios current{};
  // Raw settings are someone else's, such as another run's, and theirs to restore.
  if (tcgetattr(outer_, &current) == 0 && (current.c_lflag & ICANON) != 0) {
    saved_ = current;
    cfmakeraw(&current);
    if (!from_start_) current.c_oflag = saved_->c_oflag;
    tcsetattr(outer_, TCSANOW, &current);
  }
  keys_.emplace(outer_, master_.get(), Fd(), [this](std::string_view keys) {
    const auto has = [&](int index) {
      return keys.find(static_cast<char>(settings_.c_cc[index])) != kNotFound;
    };
    typed_interrupt_ = typed_interrupt_ || has(VINTR);
    typed_suspend_ = typed_suspend_ || has(VSUSP);
    return std::string(keys);
  });
  copy_size();
}

void Terminal::release() {
  keys_.reset();
  if (const auto saved = std::exchange(saved_, std::nullopt); saved && in_foreground()) {
    tcsetattr(outer_, TCSANOW, &*saved);
  }
}

pollfd Terminal::interest() const {
  if (keys_) return keys_->interest();
  return {master_ && listens_ && !command_has_it_ && in_foreground() ? outer_ : -1, POLLIN};
}

bool Terminal::advance(short events) {
  if (!keys_) {
    if ((events & POLLIN) == 0 || (events & POLLHUP) != 0) listens_ = false;
    return listens_ && in_foreground();
  }
  update();
  if (keys_) keys_->advance();
  return false;
}

bool Terminal::take_typed(int control_index) {
  return std::exchange(control_index == VINTR ? typed_interrupt_ : typed_suspend_, false);
}

}  // namespace cordon
