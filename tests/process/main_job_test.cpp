// Real Express and Fastify servers under `npm start`, with drainit as PID 1.
#include "support/check.hpp"
#include "support/servers.hpp"

namespace drainit::test {
namespace {

struct Instance {
  Instance(const std::string& framework, const Words& variables, const Words& options = {})
      : init(as_pid_1() + drainit({"--drain-delay", "2s", "--ready-port", probes.text}) + options +
                 Words{"--", "npm", "start"},
             {.variables = Words{"APP=framework.js", "FRAMEWORK=" + framework, "PORT=" + port.text} + variables}) {}

  [[nodiscard]] std::string haproxy_line() const {
    return "server s" + port.text + " 127.0.0.1:" + port.text + " check port " + probes.text +
           " inter 200ms fall 2 rise 1\n";
  }

  TestPort port;
  TestPort probes;
  Program init;
};

std::string either_framework() {
  std::string name;
  SUBCASE("Express") {
    name = "express";
  }
  SUBCASE("Fastify") {
    name = "fastify";
  }
  return name;
}

TEST_CASE("it is ready once the app listens, drains, and lets a slow request finish") {
  Instance app(either_framework(), {"GATE=1"});
  app.init.await("app booting");
  const Response starting = get(app.probes, "/readyz");
  CHECK(starting.status == 503);
  CHECK_CONTAINS(starting.body, R"("phase":"starting")");
  app.init.signal(SIGUSR2);
  app.init.await("app listening");
  CHECK(get(app.probes, "/readyz").status == 200);
  CHECK_FALSE(app.init.printed("drainit:"));

  Connection slow(app.port);
  slow.send(request_for("/slow?ms=3500"));
  app.init.await("app holding");
  const Time stopped = Clock::now();
  app.init.signal(SIGTERM);
  app.init.await("draining");
  const Response draining = get(app.probes, "/readyz");
  CHECK(draining.status == 503);
  CHECK_CONTAINS(draining.body, R"("phase":"draining")");
  CHECK(get(app.probes, "/livez").status == 200);
  CHECK(get(app.port, "/").status == 200);

  app.init.await("app got SIGTERM");
  CHECK(Clock::now() - stopped >= 2s);
  CHECK(slow.read_response().body == "finished");
  slow.close();
  CHECK(app.init.wait() == 0);
  CHECK(app.init.count("app got SIGTERM") == 1);
  CHECK(app.init.printed_in_order("app done", "exit status 0"));
}

TEST_CASE("a stuck app is killed at the deadline") {
  Instance app(either_framework(), {"STUCK=1"}, {"--deadline", "5s"});
  app.init.await("app listening");
  const Time stopped = Clock::now();
  CHECK(app.init.stop() == 137);
  CHECK(Clock::now() - stopped >= 5s);
  CHECK(app.init.count("app got SIGTERM") == 1);
  CHECK_CONTAINS(app.init.output(), "the deadline of 5s has passed: killing npm start (pid ");
  CHECK_FALSE(app.init.left_something());
}

TEST_CASE("behind HAProxy, stopping one of two instances under load loses no request") {
  const std::string framework = either_framework();
  Instance leaving(framework, {});
  Instance staying(framework, {});
  for (Instance* app : {&leaving, &staying}) await_status(app->probes, "/readyz", 200);

  const Scratch scratch;
  const TestPort front;
  Program balancer(
      haproxy(scratch, front,
              "option httpchk GET /readyz\ntimeout check 5s\n" + leaving.haproxy_line() + staying.haproxy_line()));
  await_status(front, "/", 200);
  Program gets(hey(front, {"-disable-keepalive"}));
  Program posts(hey(front, {"-m", "POST", "-T", "text/plain", "-d", "order"}));
  eventually("the load arrives", [&] { return descriptor_count(balancer.pid()) > 25; });

  CHECK(leaving.init.stop() == 0);
  CHECK(balancer.printed("is DOWN"));
  for (Program* load : {&gets, &posts}) {
    const Tally result = tally(*load);
    CHECK(result.served > 0);
    CHECK_MESSAGE(result.lost == 0, load->output());
  }
}

}  // namespace
}  // namespace drainit::test
