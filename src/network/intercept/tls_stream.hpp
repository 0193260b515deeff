#pragma once

#include <span>

#include "network/intercept/openssl.hpp"
#include "network/proxy/event_loop.hpp"

namespace cordon {

// One socket, with or without TLS. Nothing here waits.
class TlsStream {
 public:
  enum class Ending {
    kNone,
    kClean,
    kAbrupt,  // the peer closed the socket without ending TLS, as many do
    kFailed,
  };

  // `already_read` comes before what the socket holds.
  TlsStream(EventLoop& loop, Fd socket, std::string already_read, EventLoop::Handler on_change);
  TlsStream(const TlsStream&) = delete;
  TlsStream& operator=(const TlsStream&) = delete;

  // Returns the first byte without taking it, if it has come.
  std::optional<char> peek();
  SSL* start_tls(SSL_CTX* context);
  SSL* tls() const { return tls_.get(); }
  // Returns true once the handshake is over. If it fails, ending() says so.
  bool shake_hands();
  // Returns OpenSSL's reason for the failure, or 0 if the socket failed or ended.
  int tls_error() const { return tls_error_; }

  // Returns what has arrived, in `buffer`.
  std::string_view read(std::span<char> buffer);
  Ending ending() const { return ending_; }

  // Sends what is waiting, and takes `bytes` once that is gone. Returns whether anything moved.
  bool write(std::string& bytes);
  bool flush();
  bool is_flushed() const { return unsent_.empty(); }
  bool is_unwritable() const { return is_unwritable_; }
  // Tells the peer that nothing follows what is waiting. Unless it `is_clean`, TLS is not ended.
  void end_output(bool is_clean);
  // Makes closing it a reset, so that the peer cannot take it for a clean end.
  void reset_on_close();
  // The kernel reports room only once there is a lot of it.
  void try_writing() { socket_.assume(EV_WRITE); }

 private:
  static const BIO_METHOD* transport();
  // Returns 0 if nothing is there, or at the end.
  size_t receive(std::span<char> buffer);
  void note_tls_result(int result);

  Watched socket_;
  std::string unread_, unsent_;
  size_t sent_ = 0;  // of `unsent_`
  Owned<SSL, SSL_free> tls_;
  Ending socket_ending_ = Ending::kNone, ending_ = Ending::kNone;
  int tls_error_ = 0;
  bool is_unwritable_ = false, has_ended_output_ = false, owes_shutdown_ = false;
};

}  // namespace cordon
