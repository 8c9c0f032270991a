#include "check.hpp"
#include "support/servers.hpp"
#include "support/shapes.hpp"

namespace drainit::test {
namespace {

/// With no delay the stop meets the request. The shorter deadline brings the last call forward.
void check_shapes(const Words& prefix, const std::vector<Shape>& shapes) {
  const auto problems = try_shapes(prefix + drainit_now({"--deadline", "14s", "-v"}), shapes);
  for (std::size_t at = 0; at < shapes.size(); ++at) {
    CHECK_MESSAGE(problems[at].empty(), shapes[at].name, ": ", problems[at]);
  }
}

TEST_CASE("the common shapes hold as root") {
  check_shapes(either_place(), common_shapes());
}

TEST_CASE("the common shapes hold without privileges") {
  check_shapes(either_place() + as_unprivileged(), common_shapes());
}

TEST_CASE("rarer shapes hold") {
  check_shapes(either_place(), rarer_shapes());
}

TEST_CASE("an app under another uid is found without CAP_SYS_PTRACE" * needs_other_uid()) {
  const std::string dropped = "setpriv --reuid=65534 --regid=65534 --clear-groups node app.js";
  check_shapes(
      either_place() + Words{"setpriv", "--bounding-set=-sys_ptrace"},
      {{"su", {"su", "-m", "-s", "/bin/sh", "-c", "node app.js", "nobody"}},
       {"runuser", {"runuser", "-u", "nobody", "--", "node", "app.js"}},
       {"beside a side process", {"sh", "-c", dropped + " & node side.js & wait"}, "/slow", 7, "side got SIGTERM"}});
}

TEST_CASE("SIGINT and --stop-signal get through shells too") {
  for (const std::string signal : {"INT", "QUIT"}) {
    check_shapes({"env", "DRAINIT_STOP_SIGNAL=" + signal},
                 {{"npm", {"npm", "start"}},
                  {"a loop in bash", {"bash", "-c", "while true; do node app.js; done"}},
                  {"a loop in dash", {"dash", "-c", "while true; do node app.js; done"}},
                  {"in the background", {"bash", "-c", "node app.js & wait"}},
                  {"a trap for TERM only", {"dash", "-c", "trap 'kill $!; wait' TERM; node app.js & wait $!"}}});
  }
}

TEST_CASE("a background job that ignores the stop signal gets SIGTERM") {
  Program init(drainit_now({"sh", "-c", "sleep 100 & " + puppet() + " & exec >&-; wait"}));
  init.await("ready");
  init.signal(SIGINT);
  init.wait();
  CHECK(init.printed("got 15"));
}

TEST_CASE("other signals reach the app and spare its launcher") {
  for (const Words& command :
       {Words{"npm", "start"}, Words{"./no-exec.sh"}, Words{"python3", "launcher.py", "plain", "node", "app.js"}}) {
    const TestPort port;
    Program init(drainit_now(command), {.variables = {"PORT=" + port.text}});
    init.await("app listening");
    init.signal(SIGHUP);
    init.await("app noted SIGHUP");
    CHECK(get(port, "/").status == 200);
    CHECK(init.stop() == 0);
    CHECK(init.count("app noted") == 1);
  }
}

TEST_CASE("-v shows the tree, the choice and the reason") {
  const TestPort port;
  Program init(drainit_now({"-v", "npm", "start"}), {.variables = {"PORT=" + port.text}});
  init.await("app listening");
  init.stop();
  CHECK(init.printed_in_order("drainit:   npm start (pid ", "drainit:       node (pid "));
  CHECK(init.count("looked through") == 2);
  CHECK(init.count("the app: signalled") == 1);
}

TEST_CASE("-c and -g override the choice") {
  const std::string script = "trap 'echo shell got it; exit 3' TERM; " + puppet() + " & " + puppet() + " & wait";
  for (const char* option : {"-c", "-g"}) {
    Program init(drainit_now({option, "sh", "-c", script}));
    init.await("ready", 2);
    CHECK(init.stop() == 3);
    CHECK(init.count("got 15") == 2);
    // Under -c the other two are only leftovers.
    CHECK(init.printed("the app is gone") == (option[1] == 'c'));
  }
}

TEST_CASE("nginx finishes a download, on --stop-signal QUIT or as an image with STOPSIGNAL QUIT") {
  for (const auto& [option, sent] : {std::pair{"--stop-signal", SIGTERM}, {"--drain-on", SIGQUIT}}) {
    const Scratch scratch;
    const TestPort port;
    const std::string file(300000, 'x');
    static_cast<void>(scratch.write("slow", file));
    Program init(drainit_now({option, "QUIT"}) + nginx(scratch, port));
    await_status(port, "/", 200);
    Connection client(port);
    client.send(request_for("/slow"));
    client.read_through("\r\n\r\n");
    init.signal(sent);
    CHECK(client.read_to_end().size() == file.size());
    client.close();
    CHECK(init.wait() == 0);
  }
}

TEST_CASE("a launcher that someone else stops does not take the app's time with it") {
  Program init(drainit({"--drain-delay", "50s", "sh", "-c", "node worker.js; :"}));
  init.await("app holding");
  init.signal(SIGTERM);
  init.await("draining");
  ::kill(children_of(init.pid()).at(0), SIGTERM);
  CHECK(init.wait() == 0);
  CHECK(init.printed("app done"));
}

}  // namespace
}  // namespace drainit::test
