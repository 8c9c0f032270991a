// Where a script stands, by its text. The kernel does not tell.
#pragma once

#include <string_view>

namespace drainit {

/// Whether `script` would go on to other work once its job with this `command_line` had ended well: to a command that
/// does more than report or wait, or to the next round of a loop over a list. False if the text does not show the job.
bool has_work_after(std::string_view script, std::string_view command_line);

}  // namespace drainit
