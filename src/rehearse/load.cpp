#include "drainit/rehearse/load.hpp"

#include <fmt/format.h>

#include <array>

namespace drainit::rehearse {
namespace {

constexpr int clients_of_each_kind = 3;
/// From the start of one request to that of the next, so that a slow path always has its requests in flight.
constexpr Duration pace = 50ms;
constexpr std::uint32_t response_head_limit = 64 * 1024;

}  // namespace

Load::Load(Loop& loop, const Address& address, std::string_view path)
    : endpoint_(asio::ip::make_address(address.host), address.port) {
  const std::string host = endpoint_.address().is_loopback() ? "localhost"
                           : endpoint_.address().is_v6()     ? '[' + address.host + ']'
                                                             : address.host;
  request_start_ = fmt::format("GET {} HTTP/1.1\r\nHost: {}:{}\r\nUser-Agent: drainit-rehearsal\r\nAccept: */*\r\n",
                               path, host, address.port);
  for (int count = 0; count < 2 * clients_of_each_kind; ++count) {
    clients_.push_back({.socket = Socket(loop.context().get_executor()),
                        .response = Framer(Message::response, response_head_limit),
                        .keep_alive = count < clients_of_each_kind});
  }
  latecomer_ = &clients_.back();
  latecomer_->due = never;
}

void Load::tick() {
  for (Client& client : clients_) start_if_due(client);
}

void Load::unroute_at(Time time, bool requests_too) {
  unrouted_ = time;
  unroutes_requests_ = requests_too;
  latecomer_->due = time - pace;
}

bool Load::warm() const {
  return std::all_of(clients_.begin(), clients_.end(),
                     [&](const Client& client) { return client.served || &client == latecomer_; });
}

bool Load::active() const {
  return Clock::now() < unrouted_ ||
         std::any_of(clients_.begin(), clients_.end(), [](const Client& client) { return client.socket.is_open(); });
}

LoadResult Load::finish(std::string_view cause) {
  unrouted_ = long_ago;
  for (Client& client : clients_) {
    if (client.busy) lose(client, cause);
    abort_connection(client.socket);
    client.due = never;
  }
  return result_;
}

void Load::start_if_due(Client& client) {
  const Time now = Clock::now();
  const bool routed = now < unrouted_ || (client.socket.is_open() && !unroutes_requests_);
  if (client.busy || now < client.due || !routed) return;
  client.received = 0;
  client.busy = true;
  client.began = result_.last_request = now;
  client.due = now + pace;
  client.response = Framer(Message::response, response_head_limit);
  if (client.socket.is_open()) return send(client);

  client.socket.async_connect(endpoint_, [this, &client](ErrorCode error) {
    if (!client.busy) return;
    if (error || reset_if_self_connected(client.socket.native_handle(), endpoint_)) {
      ++result_.tally(client.keep_alive).refused;
      return lose(client, "was refused");
    }
    prepare(client.socket, error);
    send(client);
  });
}

void Load::send(Client& client) {
  const std::string request = request_start_ + (client.keep_alive ? "\r\n" : "Connection: close\r\n\r\n");
  ErrorCode shown_by_read;
  client.socket.write_some(asio::buffer(request), shown_by_read);
  read(client);
}

void Load::read(Client& client) {
  client.socket.async_wait(Socket::wait_read, [this, &client](ErrorCode error) {
    if (!client.busy) return;
    std::array<char, 16384> buffer{};
    const std::size_t size = client.socket.read_some(asio::buffer(buffer), error);
    client.received += size;
    if (!error || error == asio::error::would_block) {
      interpret(client, {buffer.data(), size});
    } else if (error == asio::error::eof && client.response.ends_at_close()) {
      answered(client);
    } else {
      lose(client, client.response.in_message() ? "was cut in the middle of its answer"
                                                : "had its connection closed with no answer");
    }
    client.busy ? read(client) : start_if_due(client);
  });
}

void Load::interpret(Client& client, std::string_view bytes) {
  using Kind = Framer::Piece::Kind;
  while (client.busy) {
    const Kind kind = client.response.next(bytes).kind;
    if (kind == Kind::none) return;
    if (kind == Kind::error) lose(client, "was not answered in HTTP/1");
    if (kind == Kind::end && client.response.head().status / 100 != 1) answered(client);
  }
}

void Load::answered(Client& client) {
  const Head& head = client.response.head();
  if (head.status >= 400) return lose(client, fmt::format("was answered {}", head.status), head.status);
  client.busy = false;
  client.served = true;
  ++result_.tally(client.keep_alive).served;
  if (client.response.ends_at_close()) result_.unframed.push_back({Clock::now(), client.received, client.keep_alive});
  result_.slowest = std::max(result_.slowest, Clock::now() - client.began);
  ErrorCode ignored;
  if (!client.keep_alive || !head.keep_alive || client.response.ends_at_close()) client.socket.close(ignored);
}

void Load::lose(Client& client, std::string_view cause, int status) {
  result_.lose(client.keep_alive, Clock::now(), cause, status);
  client.busy = false;
  abort_connection(client.socket);
}

}  // namespace drainit::rehearse
