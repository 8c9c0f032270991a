// The promises of docs/stopping.md, on entrypoints that are easy to stop wrongly.
#include "support/entrypoints.hpp"

#include "support/check.hpp"

namespace drainit::test {
namespace {

void check_entrypoints(const std::vector<Words>& shells, int signal, const std::string& traps,
                       const Words& prefix = {}) {
  const std::vector<Entrypoint> all = hard_entrypoints();
  const Words init = as_pid_1() + prefix + drainit_now({"--deadline", entrypoint_deadline});
  const auto problems = side_by_side(all.size() * shells.size(), 48, [&](std::size_t at) {
    return try_entrypoint(init, shells[at % shells.size()], all[at / shells.size()], signal, traps);
  });
  for (std::size_t at = 0; at < problems.size(); ++at) {
    CHECK_MESSAGE(problems[at].empty(), all[at / shells.size()].name, ", in ", shells[at % shells.size()].back(), ": ",
                  problems[at]);
  }
}

TEST_CASE("hard entrypoints stop rightly on SIGTERM") {
  check_entrypoints(shells(), SIGTERM, "TERM");
}

TEST_CASE("hard entrypoints stop rightly on SIGINT") {
  check_entrypoints(shells(), SIGINT, "INT");
}

TEST_CASE("a script with steps still to run does not exit 0, though the step that was stopped does") {
  const Scratch scratch;
  const std::string step = "actor step cleanup=0";
  for (const Words& shell : shells()) {
    for (const auto& [script, status] :
         std::vector<std::pair<std::string, int>>{{step + " && actor next", 143},
                                                  {"for part in 1 2; do " + step + " $part; done", 143},
                                                  {step + " status=3; actor next", 3},
                                                  {"echo 1 | while read part; do " + step + " $part; done", 143},
                                                  {step + " & wait; actor next", 143},
                                                  {"(cd /; " + step + "; echo ended); :", 0},
                                                  {step + "; echo ended", 0},
                                                  {step + " listen=" + TestPort().text + "; actor next", 0}}) {
      for (const Words& command : {shell + Words{"-c", script}, shell + Words{scratch.write("script", script)},
                                   Words{"timeout", "100"} + shell + Words{"-c", script}}) {
        Program init(drainit_now(command));
        init.await("step up");
        await_rest(init.pid());
        CAPTURE(command.back());
        const bool right = init.stop() == status && init.printed("halted before its end") == (status != 0);
        CHECK_MESSAGE(right, init.output());
        CHECK(init.printed("step done"));
        CHECK_FALSE(init.printed("next up"));
      }
    }
  }
}

TEST_CASE("a forwarded signal passes a shell that has only an EXIT trap, and stops at one that traps it") {
  for (const auto& [script, line] :
       {std::pair{"trap 'echo bye' EXIT; actor web cleanup=0 reload; :", "web reloaded"},
        {"trap 'echo bye' EXIT; actor web cleanup=0 reload & wait", "web reloaded"},
        {"trap 'echo bye' EXIT; trap 'echo trap ran' HUP; actor web cleanup=0 reload & wait; wait", "trap ran"}}) {
    Program init(drainit_now({"bash", "-c", script}));
    init.await("web up");
    init.signal(SIGHUP);
    init.await(line);
    init.stop();
    CHECK(init.count("reloaded") + init.count("trap ran") == 1);
    CHECK(init.printed("web done"));
  }
}

TEST_CASE("a forwarded signal spares a launcher that spawned from another thread") {
  Program init(drainit_now(
      {"python3", "-c",
       "import subprocess, sys, threading; threading.Thread(target=subprocess.call, args=[sys.argv[1:]]).start()",
       "actor", "web", "reload", "listen=" + TestPort().text}));
  init.await("web up");
  init.signal(SIGHUP);
  init.await("web reloaded");
  CHECK(init.stop() == 143);
}

TEST_CASE("side processes have until the deadline, unless they ignore SIGTERM or --leftover-timeout is set") {
  struct Case {
    Words options;
    std::string side;
    int status;
    std::string line;
  };
  const std::vector<Case> cases{
      {{"--deadline", "3s"}, "actor side cleanup=100", 137, "the deadline of 3s has passed: killing actor"},
      {{"--deadline", "10m", "--leftover-timeout", "500ms"},
       "actor side cleanup=100",
       0,
       "still running after the app: killing actor"},
      {{"--deadline", "10m"}, "(trap '' TERM; actor side)", 0, "still running after the app: killing "},
      {{"--deadline", "10m"}, "actor side cleanup=4", 0, "has until the deadline; --leftover-timeout"},
  };
  const auto problems = side_by_side(cases.size(), cases.size(), [&](std::size_t at) {
    Program init(drainit_now(cases[at].options + Words{"sh", "-c", cases[at].side + " & actor app cleanup=0; :"}));
    init.await(" up", 2);
    const bool right = init.stop() == cases[at].status && init.printed(cases[at].line) && !init.left_something();
    return right ? "" : init.output();
  });
  for (const std::string& problem : problems) CHECK_MESSAGE(problem.empty(), problem);
}

}  // namespace
}  // namespace drainit::test
