#include <fmt/format.h>

#include <random>

#include "support/differential.hpp"
#include "support/entrypoints.hpp"

namespace drainit::test {
namespace {

/// Every actor has a name of its own. A service handles the stop signal, and a job does not.
class Grammar {
public:
  explicit Grammar(unsigned seed) : random_(seed) {}

  Generated entrypoint() {
    result_.shell = shells()[below(3)];
    result_.signal = below(3) == 0 ? SIGINT : SIGTERM;
    result_.lag = 1ms * (below(2) == 0 ? 0 : below(150));
    const bool stopped_early = below(8) == 0;

    std::string script = pick({"", "", "set -e\n"}) + trap();
    if (stopped_early) script += actor("job", "work=0.6") + "\n";
    const Words first_step = result_.ready;
    for (std::size_t count = below(4), at = 0; at < count; ++at) {
      script += background() + " & " + (at == 0 ? "p=$!; " : "") + "all=\"$all $!\"\n";
    }
    if (below(8) == 0) script += "(" + service() + " &)\n";
    script += foreground() + "\n";
    if (stopped_early) result_.ready = first_step;
    const Words ready = result_.ready;
    script += pick({"", "echo mark end", "exit 4", "kill $all; wait; echo mark end", actor("job", "work=0.3")});
    result_.ready = ready;
    result_.script = script + "\n";
    return result_;
  }

private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  std::string pick(const Words& choices) { return choices[below(choices.size())]; }

  std::string actor(std::string_view kind, const std::string& traits) {
    const std::string name = fmt::format("{}{}", kind, ++actors_);
    result_.ready.push_back(name + " up");
    return fmt::format("actor {} {}", name, traits);
  }

  std::string service() {
    const std::string port = fmt::format("listen={}", 8000 + actors_);
    std::string traits = "cleanup=" + pick({"0", "0.3", "0.9"});
    traits += pick({"", " " + port, " exposed " + port});
    traits += pick({"", "", "", " status=3"});
    traits += pick({"", " restless"});
    traits += pick({"", "", " reset", " sigwait"});
    return actor("service", traits);
  }

  std::string job() { return actor("job", pick({"work=0.6", "work=1.5", ""})); }
  std::string command() { return below(3) == 0 ? job() : service(); }

  std::string wrapped(const std::string& command) {
    return pick({command, command, command, command + " | cat", "(" + command + "; :)", "sh -c '" + command + "'",
                 R"(sh -c 'trap "kill \$!; wait" TERM INT; )" + command + " & wait'", command + " </dev/null"});
  }

  std::string background() { return below(8) == 0 ? "sleep 100" : wrapped(command()); }

  std::string foreground() {
    switch (below(10)) {
      case 0: return ready() + "wait";
      case 1: return ready() + "wait $p";
      case 2: return ready() + pick({"tail -f /dev/null", "sleep 100"});
      case 3: return ready() + "until [ \"$quit\" ]; do sleep 0.4; done";
      case 4: return "until [ \"$quit\" ]; do " + actor("job", "work=0.6") + "; done";
      case 5: return "exec " + command();
      default: return wrapped(command());
    }
  }

  std::string ready() {
    result_.ready.emplace_back("ready");
    return "echo ready; ";
  }

  std::string trap() {
    if (below(3) == 0) return "";
    result_.has_trap = true;
    const std::string action =
        pick({"kill $p; wait $p", "kill $all; wait", "kill $all; wait $p", "kill $p", "kill $all", "quit=1", ":",
              "actor cleanup work=1.2; kill $all; wait", "trap : TERM; kill 0; wait"});
    const std::string ending = pick({"", "", "; exit", "; exit 0", "; exit 143"});
    const std::string signals = pick({"TERM INT", "TERM INT", "TERM INT", "TERM", "INT", "EXIT"});
    if (below(20) == 0) return "trap '' TERM INT\n";
    return fmt::format("trap 'echo mark trap; {}{}' {}\n", action, ending, signals);
  }

  std::mt19937 random_;
  Generated result_;
  int actors_ = 0;
};

}  // namespace

Generated generate_entrypoint(unsigned seed) {
  return Grammar(seed).entrypoint();
}

}  // namespace drainit::test
