// The phases, and the exit status.
#include "support/check.hpp"

namespace drainit::test {
namespace {

TEST_CASE("the status is the command's, and a command that simply ends gets no log") {
  const Words place = either_place();
  for (const auto& [script, status] : {std::pair{"exit 0", 0}, {"exit 42", 42}, {"kill -PIPE $$", 128 + SIGPIPE}}) {
    const Outcome outcome = run(place + drainit({"sh", "-c", script}));
    CHECK(outcome.status == status);
    CHECK(outcome.output.empty());
  }
}

TEST_CASE("an app that dies of a signal outside a stop gets a line, also behind a launcher") {
  for (const auto& [script, status, line] : {std::tuple{"kill -USR1 $$", 138, "the app died of SIGUSR1"},
                                             {"sh -c 'kill -KILL $$'; exit $?", 137, "the app died of SIGKILL"}}) {
    const Outcome outcome = run(drainit({"-q", "sh", "-c", script}));
    CHECK(outcome.status == status);
    CHECK_CONTAINS(outcome.output, line);
  }
}

TEST_CASE("a command that cannot be run gives 126 or 127, and the cause") {
  const Scratch scratch;
  const std::string windows_script = scratch.write("start.sh", "#!/bin/sh\r\necho hello\r\n");
  for (const auto& [command, status, cause] :
       {std::tuple<std::string, int, const char*>{"no-such-program", 127, "No such file"},
        {"./package.json", 126, "Permission denied"},
        {"/", 126, "Permission denied"},
        {windows_script, 127, "CR LF"}}) {
    const Outcome outcome = run(drainit({command}));
    CHECK(outcome.status == status);
    CHECK_CONTAINS(outcome.output, "cannot run '" + command + "'");
    CHECK_CONTAINS(outcome.output, cause);
  }
}

TEST_CASE("a closed folder on the PATH does not hide that a command is missing") {
  const Scratch scratch;
  std::filesystem::create_directory(scratch.path("closed"));
  std::filesystem::permissions(scratch.path("closed"), std::filesystem::perms::none);
  const Words with_path = as_unprivileged() + Words{"env", "PATH=" + scratch.path("closed") + ":."};
  CHECK(run(with_path + drainit({"no-such-program"})).status == 127);
  CHECK(run(with_path + drainit({"package.json"})).status == 126);
}

TEST_CASE("a repeated stop signal neither shortens the drain nor reaches the app") {
  Program init(either_place() + drainit({"--drain-delay", "700ms", puppet()}));
  init.await("ready");
  const Time stopped = Clock::now();
  init.signal(SIGINT);
  init.await("draining");
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) init.signal(signal);
  init.await("got 10");
  init.await("got 2\n");
  CHECK(Clock::now() - stopped >= 700ms);

  init.signal(SIGTERM);
  init.signal(SIGUSR2);
  init.await("got 12");
  CHECK(init.count("got ") == 3);
}

TEST_CASE("the delay is not sat out if the command ends") {
  Program init(drainit({"--drain-delay", "10m", "sh", "-c", "trap 'exit 3' USR1; echo ready; sleep 100 & wait"}));
  init.await("ready");
  init.signal(SIGTERM);
  init.await("draining");
  init.signal(SIGUSR1);
  CHECK(init.wait() == 3);
}

TEST_CASE("every other signal is forwarded") {
  Program init(either_place() + drainit_now({puppet()}));
  init.await("ready");
  for (int signal = 1; signal <= 64; ++signal) {
    // The puppet's C library keeps 32 and 33 for itself.
    const Words others{"2", "9", "15", "17", "18", "19", "32", "33"};
    if (std::count(others.begin(), others.end(), std::to_string(signal)) > 0) continue;
    init.signal(signal);
    init.await("got " + std::to_string(signal) + "\n");
  }
  CHECK(init.stop() == 0);
}

TEST_CASE("what the command leaves behind gets SIGTERM, and then SIGKILL, and the status stays") {
  const std::string script = "setsid " + puppet() + " stubborn & " + puppet() + " & trap 'exit 5' USR1; echo up; wait";
  Program init(either_place() + drainit({"sh", "-c", script}));
  init.await("ready", 2);
  init.await("up");
  const Time ended = Clock::now();
  init.signal(SIGUSR1);
  CHECK(init.wait() == 5);
  CHECK(Clock::now() - ended >= 2s);
  CHECK(init.count("got 15") == 2);
  CHECK(init.printed("killed puppet (pid"));
  CHECK_FALSE(init.left_something());
}

TEST_CASE("a reader of the command's output may finish") {
  const Scratch scratch;
  const std::string script = "mkfifo $0; exec > >(: >$0; sleep 0.3; cat); : <$0; echo last words";
  const Outcome outcome = run(drainit({"bash", "-c", script, scratch.path("begun")}));
  CHECK(outcome.output == "last words\n");
}

TEST_CASE("orphans are reaped while the command runs, and -w says so") {
  Program init(either_place() + drainit_now({"-w", puppet(), "orphans", "20"}));
  init.await("reaped orphan", 20);
  CHECK(children_of(init.pid()).size() == 1);
}

TEST_CASE("as a subreaper it takes the command with it if it is killed") {
  Program init(drainit({puppet()}));
  init.await("ready");
  const int command = children_of(init.pid()).at(0);
  init.signal(SIGKILL);
  eventually("the command ends", [&] { return state_of(command) == 'X' || state_of(command) == 'Z'; });
  CHECK(init.wait() == 137);
}

TEST_CASE("it does not wake while idle") {
  const TestPort probes;
  const TestPort front;
  const TestPort back;
  Program init(
      drainit({"--ready-port", probes.text, "--relay", front.text + ":" + back.text, puppet(), "listen", back.text}));
  await_status(probes, "/readyz", 200);
  const auto wake_ups = [&] { return status_number(init.pid(), "voluntary_ctxt_switches:"); };
  // Nothing happening is not an event, so this one has to sleep.
  run({"sleep", "0.2"});
  await_rest(init.pid());
  const long before = wake_ups();
  run({"sleep", "2.5"});
  CHECK(wake_ups() == before);
}

}  // namespace
}  // namespace drainit::test
