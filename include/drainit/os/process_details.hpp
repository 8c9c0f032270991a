// The costly part of a snapshot: what each process has open. `processes` starts with drainit itself.
#pragma once

#include <vector>

#include "drainit/core/process_tree.hpp"
#include "drainit/core/settings.hpp"

namespace drainit {

/// Fills in `input`.
void read_inputs(std::vector<Process>& processes);

/// Fills in everything that comes from descriptors.
void read_descriptors(std::vector<Process>& processes, const Settings& settings);

}  // namespace drainit
