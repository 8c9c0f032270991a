#include "drainit/stop/walk.hpp"

#include <doctest/doctest.h>

#include <array>

#include "drainit/stop/jobs.hpp"
#include "trees.hpp"

namespace drainit::test {
namespace {

struct WalkCase {
  std::string name;
  Drawing tree;
  std::string expected;
  int signal = SIGTERM;
};

TEST_CASE("whom the stop signal goes to") {
  const std::vector<WalkCase> cases{
      {"an app's children are its own business", {"2 1 app", "3 2 helper listens"}, "program:2"},
      {"npm start", {"2 1 npm TERM", "3 2 sh-c", "4 3 app", "5 4 sh-c", "6 5 sleep"}, "wrapper:2 wrapper:3 program:4"},
      {"a runner that has started nothing", {"2 1 npm TERM"}, "program:2"},
      {"one with a port of its own", {"2 1 npm exposed", "3 2 helper"}, "program:2"},
      {"all jobs of a runner", {"2 1 npm", "3 2 web listens", "4 2 worker"}, "wrapper:2 program:3 program:4"},
      {"but not its watchdog", {"2 1 npm", "3 2 watchdog deaf", "4 2 app"}, "wrapper:2 program:4"},
      {"a script", {"2 1 sh", "3 2 app"}, "script:2 program:3"},
      {"a trap", {"2 1 sh TERM", "3 2 app &"}, "trap:2"},
      {"a shell that ignores the signal", {"2 1 sh deaf", "3 2 app"}, "trap:2"},
      {"a trap for another signal", {"2 1 sh TERM", "3 2 app &"}, "wrapper:2 program:3", SIGQUIT},
      {"a trap for SIGTERM serves for SIGINT", {"2 1 sh TERM", "3 2 app &"}, "trap:2", SIGINT},
      {"SIGINT behind a service", {"2 1 sh", "3 2 app TERM"}, "script:2 program:3", SIGINT},
      {"SIGINT behind a step", {"2 1 sh", "3 2 job"}, "holding:2", SIGINT},
      {"SIGINT behind a polling loop", {"2 1 sh", "3 2 app & listens", "4 2 sleep"}, "script:2 program:3", SIGINT},
      {"the foreground job, over a proxy", {"2 1 sh", "3 2 proxy & listens TERM", "4 2 job"}, "script:2 program:4"},
      {"the listener, over an idle foreground job", {"2 1 sh", "3 2 app & listens", "4 2 tail"}, "script:2 program:3"},
      {"an exposed listener, over a worker", {"2 1 sh", "3 2 app & exposed", "4 2 side & TERM"}, "script:2 program:3"},
      {"a worker, over a listener on loopback",
       {"2 1 sh", "3 2 proxy & listens", "4 2 worker & TERM"},
       "script:2 program:4"},
      {"the one with clients", {"2 1 sh", "3 2 app & serves", "4 2 proxy & exposed"}, "script:2 program:3"},
      {"that one beside the foreground job",
       {"2 1 sh", "3 2 app & serves", "4 2 shipper TERM"},
       "script:2 program:3 program:4"},
      {"equal workers", {"2 1 sh", "3 2 a & TERM", "4 2 b & TERM", "5 2 sleep"}, "script:2 program:3 program:4"},
      {"a listener deep in a job",
       {"2 1 sh", "3 2 npm &", "4 3 app exposed", "5 2 side & TERM"},
       "script:2 wrapper:3 program:4"},
      {"not the reader of a log", {"2 1 sh", "3 2 app >a", "4 2 pretty <a TERM"}, "script:2 program:3"},
      {"a reader that listens", {"2 1 sh", "3 2 tail >a", "4 2 app <a listens"}, "script:2 program:4"},
  };
  constexpr std::array roles{"program:", "trap:", "holding:", "wrapper:", "script:"};
  for (const WalkCase& example : cases) {
    const ProcessTree tree = tree_of(example.tree);
    std::string chosen;
    for (const Visit& visit : walk(tree, *tree.find(2), [&](const Process& process) {
           return role_in_stop(tree, process, example.signal, 20s);
         })) {
      chosen += roles.at(static_cast<std::size_t>(visit.role)) + std::to_string(visit.process->pid) + ' ';
    }
    CHECK_MESSAGE(chosen == example.expected + ' ', example.name);
  }
}

TEST_CASE("whom another signal goes to") {
  const std::vector<WalkCase> cases{
      {"through npm and a script", {"2 1 npm HUP", "3 2 sh", "4 3 app HUP"}, "4", SIGHUP},
      {"the script, if it would only kill a step", {"2 1 npm HUP", "3 2 sh", "4 3 sleep"}, "3", SIGHUP},
      {"a shell that traps it", {"2 1 sh HUP", "3 2 app"}, "2", SIGHUP},
      {"a supervisor that handles it", {"2 1 master HUP", "3 2 app listens"}, "2", SIGHUP},
      {"past an unknown launcher that does not", {"2 1 python", "3 2 app listens"}, "3", SIGHUP},
      {"a request to end stops at a script", {"2 1 npm", "3 2 sh", "4 3 app"}, "3", SIGTERM},
  };
  for (const WalkCase& example : cases) {
    const ProcessTree tree = tree_of(example.tree);
    const Processes found = recipients(tree, *tree.find(2), example.signal);
    REQUIRE(found.size() == 1);
    CHECK_MESSAGE(std::to_string(found[0]->pid) == example.expected, example.name);
  }
}

TEST_CASE("a job is certainly in the foreground only on positive evidence") {
  struct Case {
    std::string what;
    Process shell;
    Process job;
    std::string expected;
  };
  const Process bash{.wait_channel = "do_wait", .input = "pipe:[1]", .executable = "/usr/bin/bash", .shell_level = 1};
  const auto dash = [](const char* wait_channel) {
    return Process{.wait_channel = wait_channel, .input = "pipe:[1]", .executable = "/usr/bin/dash"};
  };
  const Process plain{.input = "pipe:[1]", .shell_level = 2};
  const Process from_null{.handled = {SIGINT}, .input = "/dev/null", .input_is_read_only = true};
  for (Case example :
       std::vector<Case>{{"app", bash, plain, "certain"},
                         {"app &", bash, {.ignored = {SIGINT}, .input = "pipe:[1]"}, "no"},
                         {"node &", bash, from_null, "no"},
                         {"job </dev/null", bash, {.input = "/dev/null", .input_is_read_only = true}, "maybe"},
                         {"a & node & wait", bash, {.input = "pipe:[1]", .shell_level = 1}, "maybe"},
                         {"node <&3 &", bash, {.input = "/tmp/fifo"}, "maybe"},
                         {"set -m", bash, {.group = 3, .input = "pipe:[1]"}, "maybe"},
                         {"in a script that is itself in the background", from_null, from_null, "maybe"},
                         {"app </dev/null", dash("do_wait"), from_null, "certain"},
                         {"node <&0 & wait", dash("sigsuspend.isra.0"), plain, "no"},
                         {"where there is no wchan", dash("0"), plain, "certain"}}) {
    example.shell.pid = example.job.parent = 2;
    example.shell.parent = 1;
    example.shell.kind = ProgramKind::shell;
    example.job.pid = 3;
    const ProcessTree tree({{.pid = 1}, example.shell, example.job}, true);
    const Foreground foreground = foreground_of(tree, *tree.find(2));
    CHECK_MESSAGE((foreground.job == nullptr ? "no"
                   : foreground.certain      ? "certain"
                                             : "maybe") == example.expected,
                  example.what);
  }
}

TEST_CASE("a shell is at rest once it shows what it waits for") {
  CHECK(shells_at_rest(tree_of({"2 1 sh <1 @do_sys_poll", "3 2 proxy & @do_sys_poll"})));
  CHECK_FALSE(shells_at_rest(tree_of({"2 1 sh <1 busy @0", "3 2 proxy & @do_sys_poll"})));
  CHECK_FALSE(shells_at_rest(tree_of({"2 1 sh <1 @0", "3 2 proxy & @do_sys_poll"})));
  CHECK_FALSE(shells_at_rest(tree_of({"2 1 sh <1 @do_wait", "3 2 worker & @0"})));
  CHECK(shells_at_rest(tree_of({"2 1 sh <1 @do_wait", "3 2 worker & TERM @0"})));
  CHECK(shells_at_rest(tree_of({"2 1 sh @0", "3 2 proxy & @do_sys_poll"})));  // drainit may not look into it.
}

}  // namespace
}  // namespace drainit::test
