// How well and how fast the app is found.
#include <optional>

#include "bench.hpp"
#include "support/differential.hpp"
#include "support/entrypoints.hpp"
#include "support/network.hpp"
#include "support/shapes.hpp"

namespace drainit::test {
namespace {

constexpr int tree_rounds = 5;

/// From SIGTERM to its arrival, in ms, for an app whose shell also runs `crowd` other jobs.
double time_stop(int crowd, bool with_sidecar) {
  // A port that no descendant holds has every process searched for it.
  const auto sidecar = with_sidecar ? std::optional<Server>(TestPort()) : std::nullopt;
  const std::string script = fmt::format("for n in $(seq {}); do sleep 100 & done; {} clock; :", crowd, puppet());
  Program init(as_pid_1() + Words{binary(), "--drain-delay", "0", "sh", "-c", script});
  init.await("ready");
  run({"sleep", "0.5"});  // For the last jobs to start up.
  const int pid = init.pid();
  const Time sent = Clock::now();
  ::kill(pid, SIGTERM);
  init.await("\nat ");
  return (number_after(init.output(), "\nat ") / 1000 - microseconds(sent.time_since_epoch())) / 1000;
}

/// What `ps` takes to list the same processes.
double time_ps(int crowd) {
  Program shell(
      {"sh", "-c", fmt::format("for n in $(seq {}); do sleep 100 & done; sleep 0.5; echo ready; wait", crowd)});
  shell.await("ready");
  const Time began = Clock::now();
  run({"sh", "-c", "ps -eo pid,ppid,args >/dev/null"});
  return microseconds(Clock::now() - began) / 1000;
}

}  // namespace

void bench_tree() {
  fmt::print(
      "| Processes | Signal to signal | Beside a sidecar's port | `ps` over as many | Ratio to `ps` "
      "|\n|---|---|---|---|---|\n");
  for (const int crowd : {0, 500, 1000, 2000, 4000}) {
    std::vector<double> ours;
    std::vector<double> searching;
    std::vector<double> peer;
    for (int round = 0; round < tree_rounds; ++round) {
      ours.push_back(time_stop(crowd, false));
      searching.push_back(time_stop(crowd, true));
      peer.push_back(time_ps(crowd));
    }
    fmt::print("| {} | {:.1f} ms | {:.1f} ms | {:.1f} ms | {:.2f} |\n", crowd + 2, median(ours), median(searching),
               median(peer), median(ours) / median(peer));
  }
}

void bench_shapes() {
  const std::vector<Shape> shapes = common_shapes();
  const std::vector<Entrypoint> entrypoints = hard_entrypoints();
  fmt::print("| Init | Launchers, of {} | Hard entrypoints, of {} |\n|---|---|---|\n", shapes.size(),
             entrypoints.size());
  const std::vector<Words> inits{{binary(), "--drain-delay", "0", "--deadline", entrypoint_deadline},
                                 {"tini"},
                                 {"tini", "-g"},
                                 {"dumb-init"},
                                 {"catatonit"}};
  // Side by side, since a stop that hangs is given a minute.
  const auto rows = side_by_side(inits.size(), inits.size(), [&](std::size_t row) {
    const Words& init = inits[row];
    const Words command = as_pid_1() + init + Words{"--"};
    const auto scripted = side_by_side(entrypoints.size(), entrypoints.size(), [&](std::size_t at) {
      Entrypoint entrypoint = entrypoints[at];
      entrypoint.logged.clear();
      return try_entrypoint(command, {"dash"}, entrypoint, SIGTERM);
    });
    const auto launched = try_shapes(command, shapes);
    return fmt::format("| {}{} | {} | {} |", std::filesystem::path(init[0]).filename().string(),
                       init.back() == "-g" ? " -g" : "", std::count(launched.begin(), launched.end(), ""),
                       std::count(scripted.begin(), scripted.end(), ""));
  });
  for (const std::string& row : rows) fmt::print("{}\n", row);
}

bool bench_differential(unsigned first_seed, unsigned count, const Words& prefix) {
  const auto problems = side_by_side(count, 32, [&](std::size_t at) {
    return compare_with_tini(generate_entrypoint(first_seed + static_cast<unsigned>(at)), prefix);
  });
  for (std::size_t at = 0; at < count; ++at) {
    if (!problems[at].empty()) fmt::print("== seed {}: {}\n", first_seed + at, problems[at]);
  }
  const auto held = std::count(problems.begin(), problems.end(), "");
  fmt::print("No worse than tini on {} of {}\n", held, count);
  return held == count;
}

}  // namespace drainit::test
