#include "drainit/run/report.hpp"

#include <map>

#include "drainit/core/text.hpp"
#include "drainit/os/log.hpp"

namespace drainit {
namespace {

constexpr std::size_t most_named = 10;
constexpr std::size_t most_drawn = 100;

std::string describe(const Process& process) {
  return fmt::format("{} (pid {})", process.name, process.pid);
}

}  // namespace

std::vector<std::string> describe(const Processes& processes) {
  std::vector<std::string> names;
  for (std::size_t at = 0; at < std::min(processes.size(), most_named); ++at) names.push_back(describe(*processes[at]));
  if (processes.size() > most_named) names.push_back(fmt::format("{} more", processes.size() - most_named));
  return names;
}

std::string joined(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "" : ", ") + item;
  return text;
}

void log_tree(const ProcessTree& tree, const std::vector<Choice>& choices) {
  if (!log::enabled(LogLevel::debug)) return;
  std::map<const Process*, Role> roles;
  for (const Choice& choice : choices) roles[choice.process] = choice.role;

  std::vector<std::pair<const Process*, std::size_t>> open{{&tree.root(), 0}};
  for (std::size_t drawn = 0; drawn < most_drawn && !open.empty(); ++drawn) {
    const auto [process, depth] = open.back();
    open.pop_back();
    const Processes& children = tree.children(*process);
    for (auto child = children.rbegin(); child != children.rend(); ++child) open.emplace_back(*child, depth + 1);
    if (depth == 0) continue;

    const auto role = roles.find(process);
    log::debug("tree", "{}{}{}: {}", std::string(2 * depth, ' '), describe(*process),
               process->listens ? ", listening" : "",
               role != roles.end()           ? reason(role->second)
               : tree.reads_output(*process) ? "reads another's output: left to finish"
                                             : "left for now");
  }
  if (!open.empty()) log::debug("tree", "  ... {} processes in all", tree.descendants().size());
}

void Report::draining(int signal, bool from_keyboard, Duration delay) {
  delay_ = delay;
  log::write(
      LogLevel::info, "draining",
      fmt::format("SIG{}: draining for {}, deadline in {}{}", signal_name(signal), duration_text(delay_),
                  duration_text(deadline_), from_keyboard ? "; Ctrl-C again moves on" : ""),
      {{"signal", signal_name(signal)}, {"delay_ms", milliseconds(delay_)}, {"deadline_ms", milliseconds(deadline_)}});
}

void Report::hurried(Phase phase) {
  log::info("hurried", "Ctrl-C again: {}",
            phase == Phase::draining   ? "ending the drain now"
            : phase <= Phase::sweeping ? "killing now"
                                       : "leaving now");
}

void Report::killing(const std::optional<ProcessTree>& tree, bool app_remains, bool at_deadline) {
  Processes victims;
  if (tree) {
    for (const Process& process : tree->descendants()) victims.push_back(&process);
  }
  killed_ = victims.empty() ? std::vector<std::string>{"all that is left"} : describe(victims);

  const std::string cause = at_deadline   ? fmt::format("the deadline of {} has passed", duration_text(deadline_))
                            : app_remains ? "interrupted"
                                          : "still running after the app";
  const std::string message = fmt::format("{}: killing {}", cause, joined(killed_));
  if (at_deadline && app_remains) {
    log::failure("killing", message, {{"processes", killed_}});
  } else {
    log::write(LogLevel::warning, "killing", message, {{"processes", killed_}});
  }
}

Time Report::began() const {
  return start_of(Phase::draining).value_or(start_of(Phase::sweeping).value_or(Time{}));
}

Duration Report::length_of(Phase phase) const {
  for (auto next = static_cast<std::size_t>(phase) + 1; start_of(phase) && next < entered_.size(); ++next) {
    if (entered_[next]) return *entered_[next] - *start_of(phase);
  }
  return 0s;
}

void Report::summary(int status, int failed_hooks, const std::optional<Account>& relay, bool survivors) const {
  // A command that simply ended needs no account.
  if (!start_of(Phase::draining) && killed_.empty() && failed_hooks == 0) return;

  const Duration total = *start_of(Phase::done) - began();
  std::vector<log::Field> fields{{"status", status}, {"total_ms", milliseconds(total)}};
  std::vector<std::string> phases;
  for (const auto& [phase, name] : {std::pair{Phase::draining, "drain"},
                                    {Phase::stopping, "stop"},
                                    {Phase::sweeping, "leftovers"},
                                    {Phase::killing, "kill"},
                                    {Phase::finishing, "finish"}}) {
    const Duration length = length_of(phase);
    fields.emplace_back(fmt::format("{}_ms", name), milliseconds(length));
    if (phase <= Phase::stopping ? start_of(phase).has_value() : milliseconds(length) > 0) {
      phases.push_back(fmt::format("{} {}", name, duration_text(length)));
    }
  }

  std::string message = fmt::format("exit status {} after {} ({})", status, duration_text(total), joined(phases));
  message += killed_.empty() ? "; nothing killed" : "; killed " + joined(killed_);
  if (survivors) message += "; some processes outlived SIGKILL";
  if (failed_hooks > 0) message += fmt::format("; hooks failed: {}", failed_hooks);
  fields.insert(fields.end(), {{"killed", killed_}, {"hooks_failed", failed_hooks}});
  if (relay) {
    message += "; " + relay->text;
    fields.insert(fields.end(), relay->fields.begin(), relay->fields.end());
  }

  const bool clean = killed_.empty() && failed_hooks == 0 && !(relay && relay->loss);
  log::write(clean ? LogLevel::info : LogLevel::warning, "summary", message, fields);
}

}  // namespace drainit
