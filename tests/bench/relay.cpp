// The relay beside one-thread HAProxy, both in front of nginx.
#include <array>

#include "bench.hpp"
#include "drainit/os/spawn.hpp"
#include "support/servers.hpp"

namespace drainit::test {
namespace {

constexpr int rounds = 7;
constexpr std::size_t large_size = 16'000'000;

std::string wrk(const TestPort& port, const Words& options, const std::string& path) {
  const Outcome outcome =
      run(Words{"wrk", "-t1", "-d3s", "--latency"} + options + Words{"http://127.0.0.1:" + port.text + path});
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

  constexpr std::array names{"Keep-alive requests a second", "Their p99, ms", "Requests a second on new connections",
                             "16 MB bodies, MB/s"};
  std::array<std::array<std::vector<double>, 2>, names.size()> figures;
  for (std::size_t turn = 0; turn < std::size_t{2} * rounds; ++turn) {
    const std::size_t who = turn % 2;
    const std::string small = wrk(fronts[who], {"-c50"}, "/");
    figures[0][who].push_back(number_after(small, "Requests/sec:"));
    figures[1][who].push_back(p99_in_ms(small));
    figures[2][who].push_back(
        number_after(wrk(fronts[who], {"-c10", "-H", "Connection: close"}, "/"), "Requests/sec:"));
    figures[3][who].push_back(number_after(wrk(fronts[who], {"-c4"}, "/large"), "Requests/sec:") * large_size / 1e6);
  }

  fmt::print("| | drainit | HAProxy | Ratio |\n|---|---|---|---|\n");
  for (std::size_t row = 0; row < names.size(); ++row) {
    const double relay = median(figures[row][0]);
    const double peer = median(figures[row][1]);
    fmt::print("| {0} | {1:.{3}f} | {2:.{3}f} | {4:.2f} |\n", names[row], relay, peer, row == 1 ? 2 : 0, relay / peer);
  }
  for (const int count : {1000, 10000}) measure_idle_memory(app, count);
}

}  // namespace drainit::test
