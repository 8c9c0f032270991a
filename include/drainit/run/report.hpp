#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "drainit/core/choice.hpp"
#include "drainit/core/lifecycle.hpp"
#include "drainit/relay/account.hpp"

namespace drainit {

/// "node (pid 12)" for each, cut short if there are many.
std::vector<std::string> describe(const Processes& processes);
std::string joined(const std::vector<std::string>& items);

/// For -v: the tree, with what was decided for each process and why.
void log_tree(const ProcessTree& tree, const std::vector<Choice>& choices);

/// The account of a stop: a line as it begins, one if anything is killed, and the closing summary.
class Report {
public:
  explicit Report(Duration deadline) : deadline_(deadline) {}

  void entered(Phase phase, Time now) { entered_[static_cast<std::size_t>(phase)] = now; }

  void draining(int signal, bool from_keyboard, Duration delay);
  static void hurried(Phase phase);
  /// `tree` is what was there just before, if that could be seen.
  void killing(const std::optional<ProcessTree>& tree, bool app_remains, bool at_deadline);
  void summary(int status, int failed_hooks, const std::optional<Account>& relay, bool survivors) const;

private:
  [[nodiscard]] const std::optional<Time>& start_of(Phase phase) const {
    return entered_[static_cast<std::size_t>(phase)];
  }
  [[nodiscard]] Time began() const;
  [[nodiscard]] Duration length_of(Phase phase) const;

  std::array<std::optional<Time>, static_cast<std::size_t>(Phase::done) + 1> entered_;
  std::vector<std::string> killed_;
  Duration delay_{};
  Duration deadline_;
};

}  // namespace drainit
