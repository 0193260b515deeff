#include "runner/pool/ticket.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"

namespace cordon {

std::pair<Ticket, WorkerEnds> make_ticket(std::array<Fd, 3> given) {
  auto [outer, inner] = make_channel();
  Ticket ticket{std::move(outer)};
  WorkerEnds ends{std::move(inner), std::move(given)};
  for (int stream = 0; stream < 3; ++stream) {
    if (ends.streams[stream]) continue;
    Pipe pipe = make_pipe();
    ends.is_own[stream] = true;
    ends.streams[stream] = std::move(stream == 0 ? pipe.read : pipe.write);
    ticket.streams[stream] = std::move(stream == 0 ? pipe.write : pipe.read);
  }
  ticket.input_reader =
      Fd(check(fcntl(ends.streams[0].get(), F_DUPFD_CLOEXEC, 3), "copy a descriptor"));
  return {std::move(ticket), std::move(ends)};
}

bool send_ticket(int channel, const Ticket& ticket, uint64_t label) {
  const auto& streams = ticket.streams;
  auto [numbers, descriptors] =
      list_streams({streams[0].get(), streams[1].get(), streams[2].get()});
  descriptors.insert(descriptors.end(), {ticket.channel.get(), ticket.input_reader.get()});
  return send_message(channel, concat(numbers, ":", label), descriptors);
}

std::optional<std::pair<Ticket, uint64_t>> receive_ticket(int channel) {
  auto [bytes, descriptors] = receive_message(channel);
  if (bytes.empty()) return std::nullopt;
  const size_t count = bytes.find(':');
  Ticket ticket{std::move(descriptors.at(count)),
                place_streams(bytes.substr(0, count), descriptors),
                std::move(descriptors.at(count + 1))};
  return std::pair(std::move(ticket), parse_unsigned(bytes.substr(count + 1)).value_or(0));
}

bool send_result(int channel, const Result& result) {
  return send_words(channel, {concat(result.status), result.kind, result.receipt});
}

std::optional<Result> receive_result(int channel) {
  auto words = receive_words(channel);
  if (!words) return std::nullopt;
  return Result{static_cast<int>(parse_unsigned(words->at(0)).value_or(0)), words->at(1),
                std::move(words->at(2))};
}

StreamList list_streams(const std::array<int, 3>& streams) {
  StreamList list;
  for (int stream = 0; stream < 3; ++stream) {
    if (streams[stream] < 0) continue;
    list.numbers += concat(stream);
    list.descriptors.push_back(streams[stream]);
  }
  return list;
}

std::array<Fd, 3> place_streams(std::string_view numbers, std::vector<Fd>& descriptors) {
  std::array<Fd, 3> streams;
  for (size_t i = 0; i < numbers.size(); ++i) {
    streams.at(numbers[i] - '0') = std::move(descriptors.at(i));
  }
  return streams;
}

}  // namespace cordon
