#include "drainit/relay/conversation.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <random>
#include <vector>

namespace drainit {
namespace {

const std::string_view get = "GET / HTTP/1.1\r\n\r\n";
const std::string_view no_content = "HTTP/1.1 204 No Content\r\n\r\n";

struct Talk : Conversation {
  std::string down(std::string_view bytes, bool draining = true) {
    return std::string(from_app(bytes, draining, scratch));
  }
  std::string scratch;
};

TEST_CASE("only Connection and Keep-Alive change") {
  CHECK(with_connection_close(
            "HTTP/1.1 200 OK\r\nconnection: Keep-Alive,\r\n X-Hop\r\nX-Connection: a\r\nKEEP-ALIVE: 5\r\n\r\n") ==
        "HTTP/1.1 200 OK\r\nX-Connection: a\r\nConnection: X-Hop, close\r\n\r\n");
}

TEST_CASE("what cannot be followed is tunnelled unchanged, and does not hold the drain") {
  const std::string huge = "GET / HTTP/1.1\r\nCookie: " + std::string(Conversation::head_limit, 'x');
  for (const auto& [request, pieces] : std::vector<std::pair<std::string_view, std::vector<std::string_view>>>{
           {"GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n",
            {"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\n\r\nframe"}},
           {"CONNECT a:1 HTTP/1.1\r\n\r\n", {"HTTP/1.1 200 OK\r\n\r\n", no_content}},
           {"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", {"frames"}},
           {"POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", {no_content}},
           {huge, {no_content}},
           {"", {"220 the server speaks first"}},
           {get, {"HTTP/1.1 200 O", "K\n\nbare line feeds"}},
           {get, {"HTTP/1.1 200 OK\r\nA: ", "b\n\nbare line feeds"}}}) {
    Talk talk;
    CHECK(talk.from_client(request).size() == request.size());
    std::string sent;
    std::string received;
    for (const std::string_view piece : pieces) {
      sent += piece;
      received += talk.down(piece);
    }
    CHECK(received == sent);
    CHECK_FALSE(talk.in_flight());
    CHECK_FALSE(talk.idle());
    CHECK(talk.from_client(get) == get);
  }
}

TEST_CASE("an upload goes on after an early last response, but the next request does not") {
  Talk talk;
  talk.from_client("POST / HTTP/1.1\r\nContent-Length: 4\r\n\r\nbo");
  talk.down(no_content);
  CHECK(talk.finished());
  CHECK(talk.in_flight());
  CHECK(talk.from_client("dy" + std::string(get)) == "dy");
  CHECK_FALSE(talk.in_flight());
}

TEST_CASE("a head that the app breaks off is still passed on") {
  Talk talk;
  talk.from_client(get);
  CHECK(talk.down("HTTP/1.1 200 OK\r\n").empty());
  CHECK(talk.app_ended() == "HTTP/1.1 200 OK\r\n");
  CHECK(talk.unanswered() == 1);
}

/// Makes up exchanges, and knows where each of their parts ends.
class Generator {
public:
  struct Exchange {
    std::string request;
    std::string interim;
    std::string head;
    std::string closing_head;
    std::string body;
  };

  explicit Generator(unsigned seed) : random_(seed) {}
  std::size_t below(std::size_t limit) { return random_() % limit; }

  Exchange exchange(bool last) {
    Exchange result;
    const std::string method = pick({"GET", "HEAD", "POST"});
    const std::string version = pick({"HTTP/1.1", "HTTP/1.1", "HTTP/1.0"});
    const auto [request_field, request_body] = method == "POST" ? framed_body() : std::pair<std::string, std::string>();
    result.request =
        fmt::format("{} /x {}\r\nConnection: keep-alive\r\n{}\r\n{}", method, version, request_field, request_body);
    result.interim = pick(
        {"", "", "HTTP/1.1 100 Continue\r\n\r\n", "HTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 100 \r\n\r\n"});

    const std::string status = pick({"200 OK", "200 OK", "404 Not Found", "204 No Content", "304 Not Modified"});
    auto [field, body] = last && below(3) == 0 ? std::pair{std::string(), text()} : framed_body();
    if (method != "HEAD" && !status.starts_with("204") && !status.starts_with("304")) result.body = body;
    const std::string start = fmt::format("{} {}\r\nX-Folded: a\r\n b\r\n", version, status);
    result.head = start +
                  pick({"", "Connection: keep-alive\r\n", "keep-alive: timeout=5\r\nCONNECTION: Keep-Alive\r\n"}) +
                  field + "\r\n";
    result.closing_head = start + field + "Connection: close\r\n\r\n";
    return result;
  }

private:
  std::string pick(const std::vector<std::string>& choices) { return choices[below(choices.size())]; }

  /// Bodies that look like framing.
  std::string text() {
    std::string result;
    for (std::size_t count = below(5); count > 0; --count) {
      result += pick({"\r\n", "\n", "0\r\n\r\n", "HTTP/1.1 200 OK\r\n", "Connection: keep-alive\r\n",
                      std::string(below(300), 'x')});
    }
    return result;
  }

  std::pair<std::string, std::string> framed_body() {
    std::string body = text();
    if (below(2) == 0) return {fmt::format("Content-Length: {}\r\n", body.size()), body};
    std::string chunks;
    for (; !body.empty(); body = text())
      chunks += fmt::format("{:x}{}\r\n{}\r\n", body.size(), pick({"", ";a=b"}), body);
    return {"Transfer-Encoding: chunked\r\n", chunks + "0\r\n" + pick({"", "Checksum: 1\r\n"}) + "\r\n"};
  }

  std::mt19937 random_;
};

/// Plays one conversation in random pieces, with the drain starting at a random step.
void play(unsigned seed) {
  Generator generator(seed);
  std::vector<Generator::Exchange> exchanges(1 + generator.below(5));
  std::string requests;
  for (auto& exchange : exchanges) {
    exchange = generator.exchange(&exchange == &exchanges.back());
    requests += exchange.request;
  }

  Talk talk;
  const std::size_t largest_piece = 1 + generator.below(generator.below(2) == 0 ? 4 : 600);
  const std::size_t drain_step = generator.below(1 + 6 * requests.size() / largest_piece);
  std::size_t step = 0;
  std::size_t sent = 0;
  std::string app_got;
  const auto send_piece = [&] {
    const std::string piece = requests.substr(sent, 1 + generator.below(largest_piece));
    sent += piece.size();
    app_got += talk.from_client(piece);
    ++step;
  };

  std::size_t asked = 0;
  std::string expected;
  std::string client_got;
  for (const auto& exchange : exchanges) {
    asked += exchange.request.size();
    while (sent < asked) send_piece();
    REQUIRE(talk.in_flight());

    const std::string response = exchange.interim + exchange.head + exchange.body;
    const std::size_t head_end = response.size() - exchange.body.size();
    bool closes = false;
    for (std::size_t at = 0; at < response.size();) {
      if (generator.below(20) == 0) send_piece();  // Pipelining.
      const std::string piece = response.substr(at, 1 + generator.below(largest_piece));
      const bool draining = step++ >= drain_step;
      if (at < head_end) closes = draining && sent == asked;
      at += piece.size();
      client_got += talk.down(piece, draining);
    }
    expected += exchange.interim + (closes ? exchange.closing_head : exchange.head) + exchange.body;
    REQUIRE(client_got == expected);
    if (&exchange == &exchanges.back()) REQUIRE(talk.app_ended().empty());
    REQUIRE(talk.finished() == closes);
    if (closes) break;
  }
  REQUIRE(app_got == requests.substr(0, asked));
  REQUIRE_FALSE(talk.in_flight());
}

TEST_CASE("every response arrives whole, however it is split and whenever the drain starts") {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    CAPTURE(seed);
    play(seed);
  }
}

}  // namespace
}  // namespace drainit
