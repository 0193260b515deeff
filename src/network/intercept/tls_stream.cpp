#include "network/intercept/tls_stream.hpp"

#include <openssl/err.h>

#include "network/proxy/sockets.hpp"

namespace cordon {

// An idle connection keeps no buffer that is larger than this.
constexpr size_t kLargestIdleBuffer = 4096;

TlsStream::TlsStream(EventLoop& loop, Fd socket, std::string already_read,
                     EventLoop::Handler on_change)
    : socket_(loop, std::move(socket), Watched::kChanges, std::move(on_change)),
      unread_(std::move(already_read)) {
  socket_.assume(EV_READ | EV_WRITE);
}

// Records are collected in `unsent_`, so that many leave in one system call.
const BIO_METHOD* TlsStream::transport() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = from_openssl(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "relay"));
    BIO_meth_set_read(made, [](BIO* bio, char* into, int most) {
      auto& self = *static_cast<TlsStream*>(BIO_get_data(bio));
      const size_t got = self.receive({into, static_cast<size_t>(most)});
      BIO_clear_retry_flags(bio);
      if (got == 0 && self.socket_ending_ == Ending::kNone) BIO_set_retry_read(bio);
      return got > 0 ? static_cast<int>(got) : -1;
    });
    BIO_meth_set_write(made, [](BIO* bio, const char* bytes, int size) {
      // A peer can ask for answers, such as new keys, and not read them.
      constexpr size_t kMostUnsent = size_t{8} << 20;
      auto& self = *static_cast<TlsStream*>(BIO_get_data(bio));
      try {
        if (self.unsent_.size() > kMostUnsent) return -1;
        self.unsent_.append(bytes, size);
        return size;
      } catch (const std::bad_alloc&) {
        return -1;
      }
    });
    BIO_meth_set_ctrl(
        made, [](BIO*, int order, long, void*) -> long { return order == BIO_CTRL_FLUSH ? 1 : 0; });
    return made;
  }();
  return method;
}

size_t TlsStream::receive(std::span<char> buffer) {
  if (!unread_.empty()) {
    const size_t size = unread_.copy(buffer.data(), buffer.size());
    unread_.erase(0, size);
    return size;
  }
  if (socket_ending_ != Ending::kNone || !socket_.saw(EV_READ)) return 0;
  const ssize_t got = ::read(socket_.fd(), buffer.data(), buffer.size());
  if (got < 0 && errno == EAGAIN) {
    socket_.forget(EV_READ);
  } else if (got <= 0) {
    socket_ending_ = got == 0 ? Ending::kClean : Ending::kFailed;
  }
  return std::max<ssize_t>(got, 0);
}

std::optional<char> TlsStream::peek() {
  if (char byte = 0; unread_.empty() && receive({&byte, 1}) == 1) unread_ = byte;
  if (!unread_.empty()) return unread_[0];
  ending_ = socket_ending_;
  return {};
}

SSL* TlsStream::start_tls(SSL_CTX* context) {
  tls_.reset(from_openssl(SSL_new(context)));
  BIO* bio = from_openssl(BIO_new(transport()));
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(tls(), bio, bio);
  return tls();
}

void TlsStream::note_tls_result(int result) {
  const int error = SSL_get_error(tls(), result);
  if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_CLIENT_HELLO_CB) return;
  tls_error_ = ERR_GET_REASON(ERR_peek_error());
  ERR_clear_error();
  const bool was_closed = error == SSL_ERROR_SYSCALL && socket_ending_ == Ending::kClean;
  ending_ = error == SSL_ERROR_ZERO_RETURN ? Ending::kClean
            : was_closed                   ? Ending::kAbrupt
                                           : Ending::kFailed;
}

bool TlsStream::shake_hands() {
  if (ending_ != Ending::kNone) return false;
  ERR_clear_error();
  const int result = SSL_do_handshake(tls());
  if (result != 1) note_tls_result(result);
  flush();
  return result == 1;
}

std::string_view TlsStream::read(std::span<char> buffer) {
  if (ending_ != Ending::kNone) return {};
  size_t size = 0;
  if (!tls_) {
    size = receive(buffer);
    if (size == 0) ending_ = socket_ending_;
  } else if (socket_.saw(EV_READ) || !unread_.empty() || SSL_has_pending(tls()) != 0) {
    for (size_t got = 0; size < buffer.size(); size += got) {
      const int result = SSL_read_ex(tls(), &buffer[size], buffer.size() - size, &got);
      if (result == 1) continue;
      note_tls_result(result);
      break;
    }
  }
  return {buffer.data(), size};
}

bool TlsStream::write(std::string& bytes) {
  const bool flushed = flush();
  if (bytes.empty() || !is_flushed()) return flushed;
  if (!is_unwritable_ && !has_ended_output_) {
    if (size_t taken = 0; !tls_) {
      unsent_.swap(bytes);
    } else {
      unsent_.reserve(bytes.size() + bytes.size() / 256 + 64);
      is_unwritable_ = SSL_write_ex(tls(), bytes.data(), bytes.size(), &taken) != 1;
      if (is_unwritable_) ERR_clear_error();
    }
  }
  bytes.clear();
  if (bytes.capacity() > kLargestIdleBuffer) bytes.shrink_to_fit();
  flush();
  return true;
}

bool TlsStream::flush() {
  bool moved = false;
  while (sent_ < unsent_.size() && !is_unwritable_ && socket_.saw(EV_WRITE)) {
    const ssize_t sent = ::write(socket_.fd(), &unsent_[sent_], unsent_.size() - sent_);
    if (sent < 0 && errno == EAGAIN) {
      socket_.forget(EV_WRITE);
      break;
    }
    is_unwritable_ = sent < 0;
    sent_ += std::max<ssize_t>(sent, 0);
    moved = true;
  }
  if (sent_ < unsent_.size() && !is_unwritable_) return moved;
  sent_ = 0;
  unsent_.clear();
  if (unsent_.capacity() > kLargestIdleBuffer) unsent_.shrink_to_fit();
  if (std::exchange(owes_shutdown_, false)) shutdown(socket_.fd(), SHUT_WR);
  return moved;
}

void TlsStream::end_output(bool is_clean) {
  if (std::exchange(has_ended_output_, true)) return;
  if (tls_ && is_clean && SSL_shutdown(tls()) < 0) ERR_clear_error();
  owes_shutdown_ = true;
  flush();
}

void TlsStream::reset_on_close() { cordon::reset_on_close(socket_.fd()); }

}  // namespace cordon
