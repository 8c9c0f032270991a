// The relay, against a scripted app and against real ones. unit/conversation_test.cpp covers the framing in depth.
#include <sys/socket.h>

#include <list>
#include <thread>

#include "support/check.hpp"
#include "support/listeners.hpp"
#include "support/servers.hpp"

namespace drainit::test {
namespace {

const std::string_view get_request = "GET / HTTP/1.1\r\nHost: x\r\n\r\n";
const std::string_view ok_response = "HTTP/1.1 200 OK\r\nKeep-Alive: timeout=5\r\nContent-Length: 2\r\n\r\nok";

struct Relayed {
  explicit Relayed(const Words& rest, const Words& variables = {}, const Words& prefix = {})
      : init(prefix + drainit({"--relay", front.text + ":" + back.text, "--ready-port", probes.text}) + rest,
             {.variables = variables + Words{"PORT=" + back.text}}) {}

  TestPort front;
  TestPort back;
  TestPort probes;
  Program init;
};

/// The test plays both ends. The command is only there to be signalled.
struct Scripted : Relayed {
  explicit Scripted(const std::string& delay = "10m", const Words& prefix = {})
      : Relayed({"--drain-delay", delay, puppet(), "stubborn"}, {}, prefix), server(back) {
    init.await("ready");
    await_listener(front);
  }
  void drain() {
    init.signal(SIGTERM);
    init.await("draining");
  }
  Server server;
};

struct Pair {
  explicit Pair(Scripted& relay) : client(relay.front), app(relay.server.accept()) {}
  void up(std::string_view bytes) {
    client.send(bytes);
    REQUIRE(app.read(bytes.size()) == bytes);
  }
  void down(std::string_view bytes) {
    app.send(bytes);
    REQUIRE(client.read(bytes.size()) == bytes);
  }
  Connection client;
  Connection app;
};

TEST_CASE("bytes pass unchanged until the drain, and then the connection is closed after a response") {
  Scripted relay;
  Pair pair(relay);
  pair.up(get_request);
  pair.down(ok_response);
  relay.drain();
  pair.up(get_request);
  pair.app.send(ok_response);
  CHECK(pair.client.read_to_end() == "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok");
  CHECK_FALSE(pair.client.was_reset());
  // A request that crossed that response is one that the client will repeat elsewhere.
  pair.client.send(get_request);
  CHECK(pair.app.read_to_end().empty());
}

TEST_CASE("a half-close passes in each direction") {
  Scripted relay;
  Pair pair(relay);
  SUBCASE("from the client") {
    pair.up(get_request);
    pair.client.end_sending();
    CHECK(pair.app.read_to_end().empty());
    pair.down(ok_response);
  }
  SUBCASE("from the app") {
    pair.down("220 the app speaks first\r\n");
    pair.app.end_sending();
    CHECK(pair.client.read_to_end().empty());
    pair.up("QUIT\r\n");
  }
}

TEST_CASE("a request in flight extends the drain; idle connections, tunnels and event streams do not") {
  Scripted relay("100ms");
  Pair busy(relay);
  Pair idle(relay);
  Pair tunnel(relay);
  Pair events(relay);
  busy.up(get_request);
  tunnel.up("\x16\x03\x01 a TLS hello");
  events.up(get_request);
  events.down("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n");
  relay.drain();
  run({"sleep", "0.6"});
  CHECK_FALSE(relay.init.printed("got 15"));

  const Time answered = Clock::now();
  busy.app.send(ok_response);
  relay.init.await("got 15");
  CHECK(Clock::now() - answered >= 250ms);
  CHECK(Clock::now() - answered < 5s);  // Halfway to the deadline would be 10 s.
  CHECK(idle.client.read_to_end().empty());
  CHECK(idle.app.read_to_end().empty());
  CHECK_FALSE(Connection(relay.front).connected());
  tunnel.down("still open");
  events.down("data: still open\n\n");
}

TEST_CASE("a request that never ends holds the drain only halfway to the deadline, and counts as cut") {
  Relayed relay({"--drain-delay", "0", "--deadline", "2s", puppet()});
  Server server(relay.back);
  relay.init.await("ready");
  await_listener(relay.front);
  Connection client(relay.front);
  client.send(get_request);
  Connection app = server.accept();
  app.read(get_request.size());
  const Time stopped = Clock::now();
  CHECK(relay.init.stop() == 0);
  CHECK(Clock::now() - stopped >= 1s);
  CHECK_CONTAINS(relay.init.output(), "0 requests served in the drain, 1 cut");
}

TEST_CASE("an app that is absent or dies is a failure, not a hang") {
  Relayed absent({puppet()});
  absent.init.await("ready");
  CHECK_CONTAINS(get(absent.probes, "/readyz").body, "nothing listens on port " + absent.back.text);
  CHECK(get(absent.front, "/").status == 0);

  Scripted relay;
  Pair pair(relay);
  pair.up(get_request);
  pair.down("HTTP/1.0 200 OK\r\n\r\nthe first half");
  pair.app.reset();
  pair.client.read_to_end();
  CHECK(pair.client.was_reset());
}

TEST_CASE("a client waits while the app's backlog is full") {
  Relayed relay({puppet()});
  Server server(relay.back, 0);
  relay.init.await("ready");
  await_listener(relay.front);
  const Connection first(relay.back);
  Connection client(relay.front);
  client.send(get_request);
  eventually("the relay is dialling", [&] {
    return contains(run({"ss", "-tn", "state", "syn-sent"}).output, relay.back.text);
  });
  server.accept();
  CHECK(server.accept().read(get_request.size()) == get_request);
}

TEST_CASE("an early refusal reaches a client that is still uploading") {
  Scripted relay;
  Pair pair(relay);
  pair.up("POST / HTTP/1.1\r\nContent-Length: 100000000\r\n\r\n");
  pair.client.send(std::string(10000, 'x'));
  pair.app.read(1);
  pair.app.send("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n");
  pair.app.reset();
  CHECK(pair.client.send(std::string(20000000, 'x')));
  CHECK(pair.client.read_response().status == 413);
}

TEST_CASE("a huge body costs fixed memory") {
  Scripted relay;
  Pair pair(relay);
  const long before = status_number(relay.init.pid(), "VmHWM:");
  const std::string block(1000000, 'x');
  const std::size_t blocks = 4500;  // More than 32 bits' worth.
  pair.up(get_request);
  pair.down("HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(blocks * block.size()) + "\r\n\r\n");
  const std::jthread sender([&] {
    for (std::size_t sent = 0; sent < blocks && pair.app.send(block);) ++sent;
  });
  for (std::size_t received = 0; received < blocks; ++received) REQUIRE((pair.client.read(block.size()) == block));
  if (!sanitized()) CHECK(status_number(relay.init.pid(), "VmHWM:") - before < 2000);
  relay.drain();
  pair.up(get_request);
  pair.app.send(ok_response);
  CHECK_CONTAINS(pair.client.read_to_end(), "Connection: close");
}

TEST_CASE("many slow readers and endless heads share a bounded amount of memory" * needs_plain_build()) {
  Scripted relay;
  const std::string head = "GET / HTTP/1.1\r\nCookie: " + std::string(500000, 'x');
  const std::string flood(10000000, 'x');
  std::list<Pair> pairs;
  for (int count = 0; count < 200; ++count) {
    pairs.emplace_back(relay).up(head);
    Pair& slow = pairs.emplace_back(relay);
    while (::send(slow.app.fd(), flood.data(), flood.size(), MSG_DONTWAIT) > 0) {
    }
  }
  CHECK(status_number(relay.init.pid(), "VmHWM:") < 25000);
}

TEST_CASE("what the app sent is delivered after it has exited") {
  const std::string app =
      "require('net').createServer(s => s.once('data', () => s.end('HTTP/1.0 200 OK\\r\\n\\r\\n' + 'x'.repeat(1e6), "
      "() => process.exit(3)))).listen(process.env.PORT, () => console.log('up'))";
  Relayed relay({"--on-exit", "echo gone", "node", "-e", app});
  relay.init.await("up");
  await_listener(relay.front);
  Connection client(relay.front);
  client.send(get_request);
  relay.init.await("gone");
  run({"sleep", "0.3"});
  CHECK(relay.init.running());
  CHECK(client.read_response().body.size() == 1000000);
  CHECK(relay.init.wait() == 3);
}

TEST_CASE("past its limit it refuses connections, and probes and the stop go on" * needs_plain_build()) {
  Scripted relay("0", {"prlimit", "--nofile=64:64"});
  std::vector<Connection> clients;
  clients.reserve(100);
  for (int count = 0; count < 100; ++count) clients.emplace_back(relay.front);
  relay.init.await("refusing connections beyond");
  CHECK(get(relay.front, "/").status == 0);
  CHECK(get(relay.probes, "/readyz").status == 200);
  relay.drain();
  relay.init.await("got 15");
}

TEST_CASE("a remote client never looks like loopback") {
  REQUIRE(run({"ip", "address", "replace", "192.0.2.1/32", "dev", "lo"}).status == 0);
  const auto peer_seen = [](const std::string& app_host, const std::string& dialled) {
    Relayed relay({"node", "bare.js"}, {"HOST=" + app_host});
    relay.init.await("app listening");
    await_listener(relay.front);
    const Response response = get(relay.front, "/peer", dialled);
    if (response.status == 0) relay.init.await("must not look like loopback");
    return response.body;
  };
  CHECK(peer_seen("127.0.0.1", "192.0.2.1") == "192.0.2.1");
  CHECK(peer_seen("192.0.2.1", "192.0.2.1") == "192.0.2.1");
  CHECK(peer_seen("::1", "127.0.0.1") == "::1");
  CHECK(peer_seen("::1", "192.0.2.1").empty());

  REQUIRE(run({"ip", "address", "replace", "2001:db8::1/128", "dev", "lo", "nodad"}).status == 0);
  CHECK(peer_seen("::1", "192.0.2.1") == "2001:db8::1");
  CHECK(peer_seen("0.0.0.0", "2001:db8::1") == "192.0.2.1");
}

TEST_CASE("curl, fetch, hey and wrk work with Express, Fastify, gunicorn and nginx") {
  const Scratch scratch;
  for (const std::string server : {"express", "fastify", "gunicorn", "nginx"}) {
    CAPTURE(server);
    const TestPort front;
    const TestPort back;
    const Words command = server == "nginx"      ? nginx(scratch, back)
                          : server == "gunicorn" ? Words{"gunicorn", "wsgi:app"}
                                                 : Words{"node", "framework.js"};
    Program init(drainit_now({"--relay", front.text + ":" + back.text}) + command,
                 {.variables = {"FRAMEWORK=" + server, "PORT=" + back.text}});
    await_status(front, "/", 200);
    const std::string url = "http://127.0.0.1:" + front.text + "/";
    const bool echoes = server != "nginx";

    CHECK(run({"curl", "-s", url, url}).output == "okok");
    CHECK(run({"curl", "-sI", url}).output.starts_with("HTTP/1.1 200"));
    CHECK(run({"curl", "-s", "-H", "Expect: 100-continue", "-H", "Transfer-Encoding: chunked", "-H",
               "Content-Type: text/plain", "-d", "body", url})
              .output == (echoes ? "body" : "ok"));
    CHECK(run({"node", "client.js", "fetch", front.text}).output == (echoes ? "one\ntwo\n" : "ok\nok\n"));
    CHECK_CONTAINS(run({"hey", "-n", "200", "-c", "4", url}).output, "[200]\t200 responses");
    const std::string report = run({"wrk", "-t1", "-c4", "-d1s", url}).output;
    CHECK(number_after(report, "Requests/sec:") > 0);
    CHECK_FALSE_MESSAGE(contains(report, "Non-2xx"), report);
    CHECK(init.stop() == 0);
  }
}

TEST_CASE("a WebSocket stays open through the drain, until the app goes") {
  Relayed relay({"--drain-delay", "0", "--stop-signal", "WINCH", "node", "bare.js"});
  relay.init.await("app listening");
  await_listener(relay.front);
  Program client({"node", "client.js", "websocket", relay.front.text});
  client.await("echo hello");
  relay.init.signal(SIGTERM);
  relay.init.await("stopping");
  client.signal(SIGUSR2);
  client.await("echo again");
  relay.init.signal(SIGHUP);
  client.await("closed");
  CHECK(relay.init.wait() == 128 + SIGHUP);
}

TEST_CASE("TLS is tunnelled") {
  const Scratch scratch;
  const std::string pem = scratch.path("pem");
  REQUIRE(run({"openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost", "-keyout", pem,
               "-out", pem})
              .status == 0);
  Relayed relay({"node", "bare.js"}, {"PEM=" + pem});
  relay.init.await("app listening");
  await_listener(relay.front);
  CHECK(run({"curl", "-s", "--cacert", pem, "-d", "secret", "https://localhost:" + relay.front.text}).output ==
        "secret");
}

TEST_CASE("a rollout behind a balancer that only routes new connections loses nothing") {
  // As with a Kubernetes Service, a connection stays with the instance that it first reached.
  const Words app{"--drain-delay", "1s", "npm", "start"};
  Relayed leaving(app, {"APP=bare.js"}, as_pid_1());
  Relayed staying(app, {"APP=bare.js"}, as_pid_1());
  std::string backend = "option httpchk GET /readyz\n";
  for (const Relayed* relay : {&leaving, &staying}) {
    await_status(relay->probes, "/readyz", 200);
    backend += "server s" + relay->front.text + " 127.0.0.1:" + relay->front.text + " check port " +
               relay->probes.text + " inter 100ms fall 1\n";
  }
  const Scratch scratch;
  const TestPort service;
  Program balancer(haproxy(scratch, service, backend, "tcp"));
  await_status(service, "/", 200);
  Program fresh(hey(service, {"-disable-keepalive"}));
  Program gets(hey(service, {}));
  Program posts(hey(service, {"-m", "POST", "-d", "order"}));
  eventually("the clients have connected", [&] { return descriptor_count(balancer.pid()) > 50; });

  CHECK(leaving.init.stop() == 143);
  CHECK(number_after(leaving.init.output(), "relay: ") > 0);
  CHECK_CONTAINS(leaving.init.output(), ", 0 cut");
  for (Program* load : {&fresh, &gets, &posts}) {
    const Tally result = tally(*load);
    CHECK(result.served > 0);
    CHECK_MESSAGE(result.lost == 0, load->output());
  }
}

}  // namespace
}  // namespace drainit::test
