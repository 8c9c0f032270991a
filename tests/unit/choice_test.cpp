#include "drainit/core/choice.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>

#include "trees.hpp"

namespace drainit::test {
namespace {

struct Case {
  std::string name;
  std::vector<std::string> tree;
  std::string expected;
  int signal = SIGTERM;
};

TEST_CASE("command lines are classified") {
  using enum ProgramKind;
  for (const auto& [words, kind] : std::initializer_list<std::pair<std::string, ProgramKind>>{
           {"node,app.js", ordinary},
           {"", ordinary},
           {"node,make.js", ordinary},
           {"node,/app/cli.js", ordinary},
           {"node,--require,/x/node_modules/tsx/dist/preflight.cjs,app.ts", ordinary},
           {"dumb-init,-r,15:3,nginx", ordinary},
           {"npm run start", runner},
           {"node,/usr/bin/npm,start", runner},
           {"node,/x/npm/bin/npm-cli.js", runner},
           {"node,/app/.yarn/releases/yarn-4.1.0.cjs", runner},
           {"node,/x/node_modules/tsx/dist/cli.mjs", runner},
           {"/usr/bin/make", runner},
           {"dumb-init,--,app", runner},
           {"/bin/sh,./start.sh", shell},
           {"-bash", shell},
           {"sh,-c,a; b", shell},
           {"sh,-c,a && b", shell},
           {"sh,-c,a | b", shell},
           {"sh,-c,. ./start.sh", shell},
           {"busybox,ash,-c,a & b", shell},
           {"bash,--norc,start.sh", shell},
           {"sh,-c,node app.js", one_liner},
           {"bash,-ec,node app.js 2>&1", one_liner},
           {"sh,-c,--,A=1 app $B", one_liner}}) {
    std::string line = words;
    CAPTURE(line);
    std::replace(line.begin(), line.end(), ',', '\0');
    CHECK(classify(line) == kind);
  }
}

TEST_CASE("whom the stop signal goes to") {
  const std::vector<Case> cases{
      {"an app's children are its own business", {"2 1 app", "3 2 helper listens"}, "app:2"},
      {"npm start", {"2 1 npm TERM", "3 2 sh-c", "4 3 app", "5 4 sh-c", "6 5 sleep"}, "wrapper:2 wrapper:3 app:4"},
      {"a runner that has started nothing", {"2 1 npm TERM"}, "app:2"},
      {"all jobs of a runner", {"2 1 npm", "3 2 web listens", "4 2 worker"}, "wrapper:2 app:3 app:4"},
      {"but not its watchdog", {"2 1 npm", "3 2 watchdog deaf", "4 2 app"}, "wrapper:2 app:4"},
      {"a script", {"2 1 sh", "3 2 app"}, "script:2 app:3"},
      {"a trap", {"2 1 sh TERM", "3 2 app &"}, "trap:2"},
      {"a trap for another signal", {"2 1 sh TERM", "3 2 app &"}, "wrapper:2 app:3", SIGQUIT},
      {"a shell's own SIGINT handler", {"2 1 sh INT", "3 2 app INT"}, "script:2 app:3", SIGINT},
      {"one that may be a trap, behind a mere step", {"2 1 sh INT", "3 2 sleep"}, "trap:2", SIGINT},
      {"the same behind a pipeline", {"2 1 sh INT", "3 2 sleep >a", "4 2 cat <a"}, "script:2 app:3", SIGINT},
      {"the same where a runner would see the shell die",
       {"2 1 npm", "3 2 sh INT", "4 3 app & listens", "5 3 sleep"},
       "wrapper:2 script:3 app:4",
       SIGINT},
      {"the foreground job, over a proxy", {"2 1 sh", "3 2 proxy & listens TERM", "4 2 worker TERM"}, "script:2 app:4"},
      {"the listener, over an idle foreground job", {"2 1 sh", "3 2 app & listens", "4 2 tail"}, "script:2 app:3"},
      {"the listener, over a newer job", {"2 1 sh", "3 2 app & listens", "4 2 side & TERM"}, "script:2 app:3"},
      {"the one with clients", {"2 1 sh", "3 2 app & serves", "4 2 proxy & listens"}, "script:2 app:3"},
      {"both, in doubt", {"2 1 sh", "3 2 app & serves", "4 2 shipper TERM"}, "script:2 app:3 app:4"},
      {"equal workers", {"2 1 sh", "3 2 a & TERM", "4 2 b & TERM", "5 2 sleep"}, "script:2 app:3 app:4"},
      {"a listener deep in a job",
       {"2 1 sh", "3 2 npm &", "4 3 app listens", "5 2 side & TERM"},
       "script:2 wrapper:3 app:4"},
      {"not the reader of a log", {"2 1 sh", "3 2 app >a", "4 2 pretty <a TERM"}, "script:2 app:3"},
      {"a reader that listens", {"2 1 sh", "3 2 tail >a", "4 2 app <a listens"}, "script:2 app:4"},
  };
  constexpr std::array roles{"app:", "wrapper:", "script:", "trap:"};
  for (const Case& example : cases) {
    const ProcessTree tree = tree_of(example.tree);
    std::string chosen;
    for (const Choice& choice : choose(tree, *tree.find(2), example.signal)) {
      chosen += roles.at(static_cast<std::size_t>(choice.role)) + std::to_string(choice.process->pid) + ' ';
    }
    CHECK_MESSAGE(chosen == example.expected + ' ', example.name);
  }
}

TEST_CASE("whom another signal goes to") {
  const std::vector<Case> cases{
      {"through npm and a script", {"2 1 npm HUP", "3 2 sh", "4 3 app HUP"}, "4", SIGHUP},
      {"the script, if it would only kill a step", {"2 1 npm HUP", "3 2 sh", "4 3 sleep"}, "3", SIGHUP},
      {"a shell that traps it", {"2 1 sh HUP", "3 2 app"}, "2", SIGHUP},
      {"a supervisor that handles it", {"2 1 master HUP", "3 2 app listens"}, "2", SIGHUP},
      {"past an unknown launcher that does not", {"2 1 python", "3 2 app listens"}, "3", SIGHUP},
      {"a request to end stops at a script", {"2 1 npm", "3 2 sh", "4 3 app"}, "3", SIGTERM},
  };
  for (const Case& example : cases) {
    const ProcessTree tree = tree_of(example.tree);
    const Processes found = recipients(tree, *tree.find(2), example.signal);
    REQUIRE(found.size() == 1);
    CHECK_MESSAGE(std::to_string(found[0]->pid) == example.expected, example.name);
  }
}

}  // namespace
}  // namespace drainit::test
