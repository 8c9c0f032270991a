#include "drainit/net/port_check.hpp"

#include <fmt/format.h>

#include "drainit/core/text.hpp"

namespace drainit {
namespace {

constexpr std::size_t response_limit = std::size_t{64} * 1024;

/// What follows the first blank line, if there is one yet.
std::optional<std::string_view> after_head(std::string_view response) {
  const std::size_t blank = std::min(response.find("\n\r\n"), response.find("\n\n"));
  if (blank == std::string_view::npos) return std::nullopt;
  return response.substr(response.find('\n', blank + 1) + 1);
}

}  // namespace

PortCheck::PortCheck(Loop& loop, Address address, std::string path, Duration timeout, Done done)
    : address_(std::move(address)),
      path_(std::move(path)),
      timeout_(timeout),
      done_(std::move(done)),
      socket_(loop.context().get_executor()),
      alarm_(loop, [this] {
        ++attempt_;
        abort_connection(socket_);
        finish("did not answer within " + duration_text(timeout_));
      }) {}

std::string PortCheck::authority() const {
  const std::string host = is_localhost() ? "localhost" : address_.host;
  return fmt::format("{}:{}", host.find(':') == std::string::npos ? host : '[' + host + ']', address_.port);
}

void PortCheck::start() {
  running_ = true;
  response_.clear();
  alarm_.set(Clock::now() + timeout_);
  connect(is_localhost() ? "127.0.0.1" : address_.host);
}

void PortCheck::connect(const std::string& host) {
  ErrorCode ignored;
  socket_.close(ignored);
  const Tcp::endpoint endpoint(asio::ip::make_address(host), address_.port);
  socket_.async_connect(endpoint, [this, attempt = ++attempt_, v4 = endpoint.address().is_v4()](ErrorCode error) {
    if (attempt != attempt_) return;
    if (error && v4 && is_localhost()) return connect("::1");
    if (error) return finish("refused the connection");
    if (path_.empty()) {
      socket_.close(error);
      return finish("");
    }
    prepare(socket_, error);
    const std::string request =
        fmt::format("GET {} HTTP/1.1\r\nHost: {}\r\nUser-Agent: drainit\r\nAccept: */*\r\nConnection: close\r\n\r\n",
                    path_, authority());
    socket_.write_some(asio::buffer(request), error);
    read();
  });
}

/// Reads on after the verdict, so that the app is not reset in the middle of its response.
void PortCheck::read() {
  socket_.async_wait(Socket::wait_read, [this, attempt = attempt_](ErrorCode error) {
    if (attempt != attempt_) return;
    std::array<char, 4096> buffer{};
    response_.append(buffer.data(), socket_.read_some(asio::buffer(buffer), error));
    interpret();
    if (attempt != attempt_) return;  // The verdict has led to the next check.
    if ((!error || error == asio::error::would_block) && response_.size() < response_limit) return read();
    socket_.close(error);
    alarm_.set(never);
    finish("gave no complete answer");
  });
}

/// Only the status matters, and checkers such as kubelet accept heads that Beast would not.
void PortCheck::interpret() {
  while (running_) {
    std::string_view line = response_;
    if (line.size() >= 5 && !line.starts_with("HTTP/")) return finish("did not answer in HTTP");
    const auto body = after_head(response_);
    if (!body) return;
    next_word(line);
    const int status = to_number<int>(next_word(line)).value_or(0);
    if (status / 100 != 1)
      return finish(status >= 200 && status < 400 ? "" : fmt::format("answered {}", status), *body);
    response_ = std::string(*body);
  }
}

void PortCheck::finish(std::string_view problem, std::string_view body) {
  if (!std::exchange(running_, false)) return;
  const std::string subject = path_.empty() ? authority() : "http://" + authority() + path_;
  done_(problem.empty() ? "" : fmt::format("{} {}", subject, problem), body);
}

}  // namespace drainit
