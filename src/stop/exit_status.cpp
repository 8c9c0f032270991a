#include "drainit/stop/exit_status.hpp"

#include <set>

#include "drainit/stop/jobs.hpp"

namespace drainit {

void ExitStatus::assign(const Process& process, Share share) {
  if (share == Share::none && process.clients == 0) {
    records_.erase(process.pid);
  } else {
    records_[process.pid] = {share, process.clients, process.served_port};
  }
}

Share ExitStatus::share_of(const Process& process) const {
  const auto found = records_.find(process.pid);
  return found != records_.end() && !found->second.ending ? found->second.share : Share::none;
}

void ExitStatus::hand_on(const ProcessTree& tree, const Process& launcher, Role role, bool seen_to_end) {
  const Share share = share_of(launcher);
  if (share == Share::none || share == Share::behind_trap) return;
  const auto give = [&](const Processes& jobs, Share kind) {
    for (const Process* job : jobs) assign(*job, job->idle_time == for_ever ? Share::none : kind);
  };
  if (role == Role::trap) give(services_behind(tree, launcher), Share::behind_trap);
  if (!is_looked_through(role)) return;

  assign(launcher, role == Role::wrapper && seen_to_end ? Share::side : Share::none);
  if (launcher.is_shell()) give(tree.children(launcher), Share::side);
  give(main_jobs(tree, launcher), share);
  cut_short_ = cut_short_ || (role == Role::script && is_mid_work(tree, launcher));
}

void ExitStatus::ended(Pid pid, Ending ending) {
  const auto found = records_.find(pid);
  if (found == records_.end() || found->second.ending) return;
  found->second.ending = ending;
  if (found->second.share != Share::behind_trap) return;
  for (auto& [other, record] : records_) {
    if (record.share == Share::behind_trap && !record.ending) record.share = Share::none;
  }
}

void ExitStatus::discount_leftovers() {
  std::erase_if(records_, [](const auto& record) { return !record.second.ending; });
}

/// SIGTERM stands in for SIGINT where that would do nothing, and the caller should not see the difference.
int ExitStatus::status_of(Ending ending) const {
  return ending.signal == SIGTERM && signal_ == SIGINT ? 128 + SIGINT : ending.status();
}

int ExitStatus::status(Ending command) const {
  bool any = false;
  const auto first_failure = [&](Share share) -> std::optional<int> {
    for (const auto& [pid, record] : records_) {
      if (record.share != share) continue;
      any = true;
      if (const int status = status_of(record.ending.value_or(command)); status != 0) return status;
    }
    return std::nullopt;
  };
  auto status = first_failure(Share::app);
  if (!status) status = first_failure(Share::side);
  if (!status) status = cut_short_ ? stopped_status() : any ? 0 : status_of(command);
  const bool only_reports_signal = status == 128 + signal_ || status == 128 + SIGTERM;
  return only_reports_signal ? first_failure(Share::behind_trap).value_or(*status) : *status;
}

int ExitStatus::clients_dropped() const {
  int clients = 0;
  std::set<std::uint16_t> ports;
  for (const auto& [pid, record] : records_) {
    const bool died = record.ending && (record.ending->signal == signal_ || record.ending->signal == SIGTERM);
    if (died && ports.insert(record.served_port).second) clients += record.clients;
  }
  return clients;
}

}  // namespace drainit
