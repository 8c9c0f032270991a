#include "drainit/net/probe_server.hpp"

#include <fmt/format.h>

#include "drainit/core/text.hpp"
#include "drainit/net/framer.hpp"
#include "drainit/os/signal_queue.hpp"

namespace drainit {
namespace {

constexpr std::uint32_t head_limit = 8192;
constexpr std::size_t linger_limit = std::size_t{256} * 1024;

/// The path in a request target, without its query or any scheme and host.
std::string_view path_of(std::string_view target) {
  target = target.substr(0, target.find('?'));
  if (target.starts_with("http://")) target.remove_prefix(std::min(target.find('/', 7), target.size()));
  return target.empty() || target == "*" ? "/" : target;
}

}  // namespace

class ProbeServer::Connection : public std::enable_shared_from_this<Connection> {
public:
  Connection(ProbeServer& server, Socket socket) : server_(&server), socket_(std::move(socket)) {
    framer_.keep_target(target_);
  }

  void start() {
    place_ = server_->connections_.insert(server_->connections_.end(), shared_from_this());
    read();
  }

  void answer_if_waiting(const std::string& problem) {
    if (!std::exchange(waiting_, false)) return;
    answer_readiness(problem);
    work();
  }

  void close() {
    if (!socket_.is_open()) return;
    ErrorCode ignored;
    socket_.close(ignored);
    server_->connections_.erase(place_);
  }

private:
  void read() {
    std::array<char, 2048> buffer{};
    ErrorCode error;
    const std::size_t size = socket_.read_some(asio::buffer(buffer), error);
    received_ += size;
    if ((error && error != asio::error::would_block) || received_ > linger_limit) return close();

    // Beast insists on CR LF, and people with netcat send LF.
    for (const char byte : std::string_view(buffer.data(), done_ ? 0 : size)) {
      if (byte == '\n' && last_byte_ != '\r') input_ += '\r';
      input_ += last_byte_ = byte;
    }
    work();
  }

  void work() {
    using Event = Framer<true>::Event;
    std::string_view rest = input_;
    for (Event event = Event::end; event != Event::none && !waiting_ && !done_;) {
      event = framer_.feed(rest);
      if (event == Event::head) {
        route();
      } else if (event == Event::error || received_ > head_limit + rest.size()) {
        keep_alive_ = head_only_ = false;
        answer(received_ >= head_limit ? "431 Request Header Fields Too Large" : "400 Bad Request", "bad request");
      }
    }
    input_ = std::string(rest);
    if (waiting_ || !socket_.is_open()) return;
    socket_.async_wait(Socket::wait_read, [self = shared_from_this()](ErrorCode error) {
      if (!error) self->read();
    });
  }

  void route() {
    keep_alive_ = framer_.keeps_alive() && !framer_.has_body();
    head_only_ = framer_.head().method == boost::beast::http::verb::head;
    const std::string_view path = path_of(target_);
    if (path == "/livez") {
      answer("200 OK", "");
    } else if (path != "/readyz" && path != "/health" && path != "/") {
      answer("404 Not Found", "no such path; ask /readyz or /livez");
    } else if (server_->phase() != Phase::running) {
      answer_readiness("");
    } else if (const auto problem = server_->readiness_.ask()) {
      answer_readiness(*problem);
    } else {
      waiting_ = true;
    }
  }

  void answer_readiness(std::string_view problem) {
    server_->ready_ = problem.empty();
    if (server_->phase() != Phase::running) problem = "shutting down";
    answer(problem.empty() ? "200 OK" : "503 Service Unavailable", problem);
  }

  void answer(std::string_view status, std::string_view reason) {
    const Phase phase = server_->phase();
    const bool ready = phase == Phase::running && server_->ready_;
    const std::string body = fmt::format("{{\"phase\":\"{}\"{}}}\n", ready ? "ready" : phase_name(phase),
                                         reason.empty() ? "" : ",\"reason\":" + json_string(reason));
    const std::string response = fmt::format(
        "HTTP/1.1 {}\r\nContent-Type: application/json\r\nContent-Length: {}\r\nCache-Control: no-store\r\n"
        "Connection: {}\r\n\r\n{}",
        status, body.size(), keep_alive_ ? "keep-alive" : "close", head_only_ ? "" : body);
    ErrorCode error;
    const bool sent = socket_.write_some(asio::buffer(response), error) == response.size();
    received_ = 0;
    // To close now could reset a client that has yet to read, so it is left to close first.
    done_ = !keep_alive_ || !sent;
    if (done_) socket_.shutdown(Socket::shutdown_send, error);
    if (!done_) server_->connections_.splice(server_->connections_.end(), server_->connections_, place_);
  }

  ProbeServer* server_;
  std::list<std::shared_ptr<Connection>>::iterator place_;
  Socket socket_;
  Framer<true> framer_{head_limit};
  std::string input_;
  std::string target_;
  std::size_t received_ = 0;  ///< Since the last answer.
  char last_byte_ = 0;
  bool keep_alive_ = false;
  bool head_only_ = false;
  bool waiting_ = false;
  bool done_ = false;
};

ProbeServer::ProbeServer(Loop& loop, BoundPort port, const Settings& settings, const ProcessScanner& scanner,
                         RelayPorts& relay_ports, std::size_t most_connections)
    : stop_signals_(settings.drain_on),
      most_connections_(most_connections),
      readiness_(loop, settings, scanner, relay_ports, [this](const std::string& problem) { answer_waiting(problem); }),
      listener_(loop, std::move(port), [this](Socket socket) { accept(std::move(socket)); }) {}

/// A probe may be read before a stop signal that was sent first.
Phase ProbeServer::phase() const {
  return phase_ == Phase::running && waiting_signals().overlaps(stop_signals_) ? Phase::draining : phase_;
}

void ProbeServer::set_phase(Phase phase) {
  phase_ = phase;
  answer_waiting("");
}

void ProbeServer::accept(Socket socket) {
  if (connections_.size() >= most_connections_) std::shared_ptr(connections_.front())->close();
  std::make_shared<Connection>(*this, std::move(socket))->start();
}

void ProbeServer::answer_waiting(const std::string& problem) {
  // A copy, because answering reorders the list.
  for (const auto& connection : std::list(connections_)) connection->answer_if_waiting(problem);
}

}  // namespace drainit
