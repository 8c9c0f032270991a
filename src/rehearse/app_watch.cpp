#include "drainit/rehearse/app_watch.hpp"

#include "drainit/core/text.hpp"
#include "drainit/net/listening_sockets.hpp"
#include "drainit/os/proc_files.hpp"
#include "drainit/stop/walk.hpp"

namespace drainit::rehearse {
namespace {

/// pm2 passes both of the settings for it on to the app. That in its file wins.
Duration pm2_timeout(const Process& app) {
  std::vector<char> buffer(std::size_t{256} * 1024);
  const auto environment = words(proc::read_memory(app, "environ", buffer), std::string_view("\0", 1));
  for (const std::string_view name : {"kill_timeout=", "PM2_KILL_TIMEOUT="}) {
    for (const std::string_view entry : environment) {
      const auto timeout = entry.starts_with(name) ? to_number<int>(entry.substr(name.size())) : std::nullopt;
      if (timeout) return *timeout * 1ms;
    }
  }
  return pm2.timeout;
}

std::optional<Manager> manager_of(const Process& process, const Process& parent) {
  if (upper_case(parent.title).starts_with("PM2")) return Manager{pm2.name, pm2_timeout(process)};
  if (parent.title == supervisord.name) return supervisord;
  return std::nullopt;
}

}  // namespace

AppWatch::AppWatch(const ProcessScanner& scanner, Port app_port, Record& record)
    : app_port_(app_port), record_(&record) {
  const auto tree = scanner.scan(ProcessScanner::Detail::names);
  if (!tree) return;
  for (const Process& process : tree->descendants()) {
    for (const int signal : {SIGQUIT, SIGWINCH, SIGUSR1}) {
      if (is_customary_stop(process, signal)) record.customary_signal = signal;
    }
    if (const auto manager = manager_of(process, tree->parent(process))) {
      record.managed.push_back({describe(process), *manager});
      managed_.push_back(process.pid);
      endings_.follow(process);
    }
  }
}

void AppWatch::look() {
  const Time now = Clock::now();
  const auto sockets = app_port_ != 0 ? listening_sockets() : std::nullopt;
  if (sockets && find_port(*sockets, app_port_) != nullptr) record_->last_listening = now;

  const auto endings = endings_.take_endings();
  for (std::size_t at = 0; at < managed_.size(); ++at) {
    if (proc::read_stat(managed_[at])) record_->managed[at].last_seen = now;
    if (endings.contains(managed_[at])) record_->managed[at].ending = endings.at(managed_[at]);
  }
}

}  // namespace drainit::rehearse
