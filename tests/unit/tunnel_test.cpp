#include "talk.hpp"

namespace drainit::test {
namespace {

TEST_CASE("a tunnel holds the drain while its client spoke last or bytes are moving") {
  Talk talk;
  talk.drain();
  talk.up("*1\r\n$4\r\nPING\r\n");
  talk.wait(10s);
  CHECK(talk.holds());
  talk.down("+PONG\r\n");
  talk.wait(999ms);
  CHECK(talk.holds());
  talk.set_backlog(true);
  talk.wait(2s);
  CHECK(talk.holds());
  talk.set_backlog(false);
  talk.wait(1s);
  CHECK_FALSE(talk.holds());
}

TEST_CASE("a tunnel is broken off if the app leaves a question open, or is killed while it speaks") {
  for (const auto& [answer, silence, abrupt, broken] :
       {std::tuple{"", 5s, false, 1}, {"part", 0s, true, 1}, {"all", 0s, false, 0}, {"all", 5s, true, 0}}) {
    Talk talk;
    talk.drain();
    talk.up("\x01");
    talk.down(answer);
    talk.wait(silence);
    talk.app_ends(abrupt);
    CHECK(talk.losses.tunnels == broken);
    CHECK(talk.losses.idle_tunnels == (abrupt ? 1 - broken : 0));
  }
}

TEST_CASE("the handshake, tickets and alerts of TLS are neither questions nor answers") {
  for_each_seed(50, [](Dice& dice) {
    Talk talk;
    const auto holds_after = [&](Side from, std::string records) {
      while (!records.empty()) talk.pass(from, dice.piece_of(records));
      talk.wait(2s);
      return talk.holds();
    };
    const std::string data = tls_record(23, 100);
    const std::string ticket = tls_record(23, 250);
    const bool version_1_3 = dice.one_in(2);
    CHECK_FALSE(holds_after(Side::client, dice.proxy_header() + tls_record(22, 500)));
    CHECK_FALSE(holds_after(Side::app, tls_record(22, 120) + (version_1_3 ? data + data : "")));
    CHECK_FALSE(holds_after(Side::client, tls_record(20, 1) + tls_record(version_1_3 ? 23 : 22, 69)));
    CHECK(holds_after(Side::client, data));
    if (version_1_3) CHECK(holds_after(Side::app, ticket + ticket));
    const std::size_t overhead = version_1_3 ? 17 : 24;
    const std::string acknowledgement = tls_record(23, overhead + 9);
    CHECK(holds_after(Side::app, tls_record(23, overhead + 40) + acknowledgement));
    CHECK_FALSE(holds_after(Side::app, data));
    CHECK_FALSE(holds_after(Side::client, acknowledgement));
    CHECK(holds_after(Side::client, data));
    CHECK_FALSE(holds_after(Side::app, ticket));
    talk.down(tls_record(version_1_3 ? 23 : 21, 19));
    talk.app_ends(true);
    CHECK(talk.losses.tunnels == 0);
  });
}

}  // namespace
}  // namespace drainit::test
