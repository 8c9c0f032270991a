// What it costs to have each init as PID 1.
#include <spawn.h>
#include <sys/wait.h>

#include <list>
#include <numeric>
#include <random>
#include <thread>

#include "bench.hpp"

namespace drainit::test {
namespace {

constexpr int start_rounds = 3000;
constexpr int signal_rounds = 1000;
constexpr int orphan_rounds = 9;
constexpr int orphans = 10000;
constexpr Duration idle_time = 10s;

struct Init {
  std::string name;
  Words command;
  std::vector<double> start;
  std::vector<double> latency;
  std::vector<double> reaping;
  double memory = 0;
  long wake_ups = 0;
};

/// Each round takes the inits in a new order, so that the machine's moods fall on all alike.
void interleave(std::size_t count, int rounds, const std::function<void(std::size_t)>& measure) {
  std::mt19937 random(1);
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int round = 0; round < rounds; ++round) {
    std::shuffle(order.begin(), order.end(), random);
    for (const std::size_t index : order) measure(index);
  }
}

double time_start(const Init& init) {
  Words command = init.command + Words{"/bin/true"};
  Words environment{"PATH=/usr/bin:/bin", "TINI_SUBREAPER=1"};
  const auto argv = pointers_to(command);
  const auto envp = pointers_to(environment);
  const Time began = Clock::now();
  int pid = 0;
  int status = 0;
  if (::posix_spawn(&pid, argv[0], nullptr, nullptr, argv.data(), envp.data()) != 0 ||
      ::waitpid(pid, &status, 0) != pid || status != 0) {
    throw std::runtime_error(init.name + " failed");
  }
  return microseconds(Clock::now() - began);
}

double time_reaping(const Init& init) {
  Program program(as_pid_1() + init.command + Words{puppet(), "orphans", std::to_string(orphans)});
  program.await("ready");
  eventually("all are reaped", [&] { return children_of(program.pid()).size() == 1; });
  return cpu_time(program.pid()) / orphans;
}

void measure_running(std::vector<Init>& inits) {
  std::list<Program> owner;
  std::vector<Program*> programs;
  for (const Init& init : inits) {
    programs.push_back(&owner.emplace_back(as_pid_1() + init.command + Words{puppet(), "clock"}));
    programs.back()->await("ready");
  }
  const auto wake_ups = [&](std::size_t at) { return status_number(programs[at]->pid(), "voluntary_ctxt_switches:"); };
  std::this_thread::sleep_for(500ms);
  for (std::size_t at = 0; at < inits.size(); ++at) inits[at].wake_ups = wake_ups(at);
  std::this_thread::sleep_for(idle_time);
  for (std::size_t at = 0; at < inits.size(); ++at) {
    inits[at].wake_ups = wake_ups(at) - inits[at].wake_ups;
    inits[at].memory = private_memory(programs[at]->pid());
  }

  interleave(inits.size(), signal_rounds, [&](std::size_t at) {
    const int pid = programs[at]->pid();
    const std::size_t printed = programs[at]->output().size();
    const Time sent = Clock::now();
    ::kill(pid, SIGUSR1);
    std::this_thread::sleep_for(1ms);  // Keeps this process off the CPUs meanwhile.
    programs[at]->await("at ", static_cast<int>(inits[at].latency.size()) + 1);
    const double arrived = number_after(programs[at]->output().substr(printed), "at ");
    inits[at].latency.push_back(arrived / 1000 - microseconds(sent.time_since_epoch()));
  });
}

}  // namespace

void bench_cost(const Words& others) {
  // All run from copies in one folder, since where a binary lies affects how fast it starts.
  const Scratch folder;
  std::vector<Init> inits;
  const Words peers{"/usr/bin/tini-static", "/usr/bin/tini", "/usr/bin/dumb-init", "/usr/bin/catatonit"};
  for (const std::string& path : peers + Words{binary()} + others) {
    const std::string copy = folder.path(std::to_string(inits.size()));
    std::filesystem::copy_file(path, copy);
    inits.push_back({std::filesystem::path(path).filename(), {copy, "--"}});
  }

  interleave(inits.size(), start_rounds, [&](std::size_t at) { inits[at].start.push_back(time_start(inits[at])); });
  measure_running(inits);
  interleave(inits.size(), orphan_rounds,
             [&](std::size_t at) { inits[at].reaping.push_back(time_reaping(inits[at])); });

  const auto best_peer = [&](std::vector<double> Init::*figures) {
    double best = median(inits[0].*figures);
    for (std::size_t at = 1; at < peers.size(); ++at) best = std::min(best, median(inits[at].*figures));
    return best;
  };
  fmt::print(
      "| | Start to exit | over tini-static | over tini | Size | Private memory | Wake-ups in 10 s | Signal latency | "
      "CPU per orphan |\n"
      "|---|---|---|---|---|---|---|---|---|\n");
  for (const Init& init : inits) {
    const double start = median(init.start);
    fmt::print(
        "| {} | {:.0f} µs | {:.2f} | {:.2f} | {} kB | {:.0f} KiB | {} | {:.1f} µs ({:.2f}) | {:.1f} µs ({:.2f}) |\n",
        init.name, start, start / median(inits[0].start), start / median(inits[1].start),
        std::filesystem::file_size(init.command[0]) / 1000, init.memory, init.wake_ups, median(init.latency),
        median(init.latency) / best_peer(&Init::latency), median(init.reaping),
        median(init.reaping) / best_peer(&Init::reaping));
  }
}

}  // namespace drainit::test
