// The relay beside one-thread HAProxy, both in front of nginx.
#include <array>

#include "bench.hpp"
#include "drainit/os/spawn.hpp"
#include "support/servers.hpp"

namespace drainit::test {
namespace {

constexpr int rounds = 21;  // Many and short, since a shared machine changes speed every few seconds.
constexpr std::size_t large_size = 16'000'000;

std::string wrk(const TestPort& port, const Words& options, const std::string& path) {
  const Outcome outcome =
      run(Words{"wrk", "-t1", "-d1s", "--latency"} + options + Words{"http://127.0.0.1:" + port.text + path});
  if (outcome.status != 0 || outcome.output.find("errors") != std::string::npos ||
      outcome.output.find("Non-2xx") != std::string::npos) {
    throw std::runtime_error(outcome.output);
  }
  return outcome.output;
}

double p99_in_ms(const std::string& report) {
  const std::string line = report.substr(report.find(" 99%"), 16);
  return number_after(line, "99%") * (line.find("us") != std::string::npos   ? 0.001
                                      : line.find("ms") != std::string::npos ? 1
                                                                             : 1000);
}

struct Round {
  double keep_alive = 0;
  double p99 = 0;
  double cpu = 0;
  double new_connections = 0;
  double large_bodies = 0;
};

Round measure_round(const TestPort& front, const Program& proxy) {
  const auto rate = [](const std::string& report) { return number_after(report, "Requests/sec:"); };
  const double cpu_before = cpu_time(proxy.pid());
  const std::string small = wrk(front, {"-c50"}, "/");
  const double cpu = cpu_time(proxy.pid()) - cpu_before;
  const double requests = number_after(small.substr(small.rfind('\n', small.find(" requests in"))), "\n");
  return {.keep_alive = rate(small),
          .p99 = p99_in_ms(small),
          .cpu = cpu / requests,
          .new_connections = rate(wrk(front, {"-c10", "-H", "Connection: close"}, "/")),
          .large_bodies = rate(wrk(front, {"-c4"}, "/large")) * large_size / 1e6};
}

/// Each has made a request, and stays open.
void measure_idle_memory(const TestPort& app, int count) {
  const TestPort front;
  Program init({binary(), "--relay", front.text + ":" + app.text, puppet()});
  await_status(front, "/", 200);
  const double before = private_memory(init.pid());
  std::vector<Connection> clients;
  while (std::ssize(clients) < count) {
    Connection client(front);
    if (!client.send("GET / HTTP/1.1\r\nHost: x\r\n\r\n") || client.read_response().status != 200) break;
    clients.push_back(std::move(client));
  }
  fmt::print("{} idle connections: {:.2f} KiB each{}\n", clients.size(),
             (private_memory(init.pid()) - before) / static_cast<double>(clients.size()),
             std::ssize(clients) < count ? " (`ulimit -Hn` allows no more)" : "");
}

}  // namespace

void bench_relay() {
  raise_descriptor_limit();
  const Scratch scratch;
  static_cast<void>(scratch.write("large", std::string(large_size, 'x')));
  const TestPort app;
  const std::array<TestPort, 2> fronts;
  const Program server(nginx(scratch, app));
  const Program ours({binary(), "--relay", fronts[0].text + ":" + app.text, puppet()});
  const Program theirs(haproxy(scratch, fronts[1], "server app 127.0.0.1:" + app.text));
  for (const TestPort& front : fronts) await_status(front, "/", 200);

  std::vector<Round> relay;
  std::vector<Round> peer;
  for (int round = 0; round < rounds; ++round) {
    relay.push_back(measure_round(fronts[0], ours));
    peer.push_back(measure_round(fronts[1], theirs));
  }

  fmt::print("| | drainit | HAProxy | Ratio | Middle half of the ratios |\n|---|---|---|---|---|\n");
  const auto print_row = [&](const char* name, double Round::*figure, int decimals) {
    std::vector<double> our_figures;
    std::vector<double> their_figures;
    std::vector<double> ratios;
    for (std::size_t at = 0; at < relay.size(); ++at) {
      our_figures.push_back(relay[at].*figure);
      their_figures.push_back(peer[at].*figure);
      ratios.push_back(relay[at].*figure / peer[at].*figure);
    }
    std::sort(ratios.begin(), ratios.end());
    fmt::print("| {0} | {2:.{1}f} | {3:.{1}f} | {4:.2f} | {5:.2f} to {6:.2f} |\n", name, decimals, median(our_figures),
               median(their_figures), median(ratios), ratios[rounds / 4], ratios[rounds * 3 / 4]);
  };
  print_row("Keep-alive requests a second", &Round::keep_alive, 0);
  print_row("Their p99, ms", &Round::p99, 2);
  print_row("The proxy's CPU for each, µs", &Round::cpu, 1);
  print_row("Requests a second on new connections", &Round::new_connections, 0);
  print_row("16 MB bodies, MB/s", &Round::large_bodies, 0);
  for (const int count : {1000, 10000}) measure_idle_memory(app, count);
}

}  // namespace drainit::test
