#include "talk.hpp"

namespace drainit::test {
namespace {

const std::string_view stamped_get = "GET / HTTP/1.1\r\nHost: x\r\nX-Forwarded-For: 192.0.2.9\r\n\r\n";

Talk stamping() {
  return Talk({}, "192.0.2.9");
}

TEST_CASE("the client's address ends one X-Forwarded-For on every request, however it is split") {
  for_each_seed(200, [](Dice& dice) {
    const std::string body = chunk(get_request) + "0\r\nA: b\r\n\r\n";
    std::string requests =
        "POST / HTTP/1.1\r\nx-forwarded-for: a\r\nTransfer-Encoding: chunked\r\n"
        "X-Forwarded-For:\r\nX-Forwarded-For: b, c\r\n\r\n" +
        body + std::string(get_request);
    Talk talk = stamping();
    while (!requests.empty()) {
      talk.pass(Side::client, dice.piece_of(requests));
      REQUIRE(talk.holds());
    }
    REQUIRE(talk.app_got ==
            "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\nX-Forwarded-For: a, b, c, 192.0.2.9\r\n\r\n" + body +
                std::string(stamped_get));
  });
}

TEST_CASE("what could hide a request from X-Forwarded-For is refused") {
  for (const std::string& request : std::vector<std::string>{
           h2::client_hello(), tls_record(22, 100), std::string(proxy_v1), proxy_v2(), "GET / HTTP/1.1\nA: b\n\n",
           "GET / HTTP/1.1\r\nA: b\r\n X-Forwarded-For: c\r\n\r\n", "GET / HTTP/1.1\r\nX-Forwarded-For : a\r\n\r\n",
           "GET / HTTP/1.1\r\nA: b\rX-Forwarded-For: c\r\n\r\n",
           "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
           "POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"}) {
    CAPTURE(request);
    Talk talk = stamping();
    CHECK(talk.up(request + std::string(get_request)).find_first_not_of("\r\n") == std::string::npos);
    CHECK(talk.client_got.starts_with("HTTP/1.1 400 "));
    CHECK(talk.client_closed);
  }
}

TEST_CASE("a refusal waits for earlier responses, and ends a request that it interrupts") {
  Talk talk = stamping();
  SUBCASE("after a request") {
    CHECK(talk.up(std::string(get_request) + "\x01") == stamped_get);
    CHECK_FALSE(talk.app_closed);
    CHECK(talk.down(ok_response).starts_with(std::string(ok_response) + "HTTP/1.1 400 "));
  }
  SUBCASE("in a body") {
    talk.up("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n");
    CHECK(talk.up("1;a\nb\r\n").empty());
  }
  CHECK(talk.app_closed);
}

TEST_CASE("requests keep their X-Forwarded-For when the responses cannot be followed") {
  Talk talk = stamping();
  talk.up(get_request);
  talk.down("not HTTP");
  CHECK(talk.up(get_request) == stamped_get);
}

TEST_CASE("they keep it after a CONNECT too") {
  Talk talk = stamping();
  talk.up("CONNECT / HTTP/1.1\r\n\r\n");
  talk.down(ok_response);
  CHECK(talk.up(get_request) == stamped_get);
}

TEST_CASE("only an upgrade that the app accepts ends X-Forwarded-For, and h2c is not offered") {
  Talk talk = stamping();
  CHECK(talk.up("GET / HTTP/1.1\r\nHost: x\r\nUpgrade: websocket, H2C\r\n\r\n") == stamped_get);
  talk.down(ok_response);
  talk.up(ws::request);
  talk.down(ok_response);
  CHECK(talk.up(get_request) == stamped_get);
  talk.down(ok_response);
  talk.up(ws::request);
  talk.down(ws::response);
  CHECK(talk.up(ws::frame(ws::whole, "hello", "mask")) == ws::frame(ws::whole, "hello", "mask"));
}

}  // namespace
}  // namespace drainit::test
