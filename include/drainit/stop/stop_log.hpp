// The log lines that say whom drainit signals, and what it waits for.
#pragma once

#include <string>
#include <vector>

#include "drainit/stop/plan.hpp"

namespace drainit {

/// Each of them by name, cut short if there are many.
std::vector<std::string> describe(const Processes& processes);

void log_signalled(bool leftovers, int signal, const std::vector<std::string>& names);
void log_orders(const Orders& orders, bool leftovers);

/// For -v: the tree, with what was decided for each process and why.
void log_tree(const ProcessTree& tree, const std::vector<Visit>& visits);

}  // namespace drainit
