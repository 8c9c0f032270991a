// The stop where /proc tells less: under gVisor, and with an emulator in front of the command line.
#include <sys/utsname.h>

#include "support/check.hpp"
#include "support/entrypoints.hpp"

namespace drainit::test {
namespace {

/// The script stops drainit itself, since gVisor's processes cannot be signalled from outside.
Outcome stop_in_gvisor(const Words& shell, const std::string& script, int actors, bool as_init) {
  const Scratch scratch;
  const std::string stop =
      "until [ $(grep -c ' up$' log) = " + std::to_string(actors) + " ]; do sleep 0.05; done; kill ";
  const std::string driver =
      "cd " + scratch.path() + "; : >log; exec <>/dev/null; " +
      (as_init ? "(" + stop + "1) & drainit=$1; shift; exec $drainit --on-exit 'cat log >&2' \"$@\" >>log"
               : "exec 3<&0; \"$@\" >>log 2>&1 <&3 & " + stop + "$!; wait $!; status=$?; cat log; exit $status");
  return run(Words{"unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "--net", "runsc", "--root",
                   scratch.path("state"), "--network=none", "--ignore-cgroups", "do", "/bin/sh", "-c", driver, "sh"} +
             drainit_now({"-v", "--deadline", "10s"}) + shell + Words{"-c", script});
}

TEST_CASE("under gVisor, where signal masks read 0" * only_if(has_other_uid(), "runs gVisor; run as root for it")) {
  struct Case {
    std::string script;
    int actors;
    Words expected;
    int status;
  };
  const std::vector<Case> cases{
      {"trap 'actor step work=3; kill $p; wait $p; exit 5' TERM; actor web cleanup=0.2 listen=80 & p=$!; wait",
       1,
       {"step done", "web done"},
       5},
      {"trap 'echo trap ran' TERM; actor web cleanup=0.2 listen=80; exit $?", 1, {"web done", "trap ran"}, 0},
      {"actor proxy cleanup=0 listen=81 & actor worker cleanup=3 needs=81 status=3; :",
       2,
       {"worker done", "proxy done"},
       3},
      {"actor proxy cleanup=0 listen=81 & actor job; :", 2, {"proxy done"}, 143},
  };
  const auto problems = side_by_side(cases.size() * 6, 6, [&](std::size_t at) {
    const Case& example = cases[at / 6];
    const bool as_init = at % 2 == 0;
    const Outcome outcome = stop_in_gvisor(shells()[at % 3], example.script, example.actors, as_init);
    // gVisor has neither subreapers nor pidfds, so only its PID 1 learns how a halted script's job ended.
    const int status = example.status == 3 && !as_init ? 143 : example.status;
    std::size_t place = 0;
    for (const std::string& line : example.expected) place = outcome.output.find(line, place);
    return place != std::string::npos && outcome.status == status ? "" : example.script + "\n" + outcome.output;
  });
  for (const std::string& problem : problems) CHECK_MESSAGE(problem.empty(), problem);
}

TEST_CASE("with the shell under qemu-user, which catches every signal") {
  utsname system{};
  ::uname(&system);
  const Words shell{"qemu-" + std::string(system.machine), "/bin/dash"};
  std::vector<Entrypoint> entrypoints = hard_entrypoints();
  const Words init = as_pid_1() + drainit_now({"--deadline", entrypoint_deadline});
  const auto problems = side_by_side(entrypoints.size(), entrypoints.size(), [&](std::size_t at) {
    return try_entrypoint(init, shell, entrypoints[at], SIGTERM);
  });
  for (std::size_t at = 0; at < problems.size(); ++at)
    CHECK_MESSAGE(problems[at].empty(), entrypoints[at].name, ": ", problems[at]);
}

}  // namespace
}  // namespace drainit::test
