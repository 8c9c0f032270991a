#pragma once

#include <string>

#include "drainit/rehearse/verdict.hpp"

namespace drainit::rehearse {

/// The report for a person.
std::string verdict_text(const Record& record, const Verdict& verdict);

/// The same as one line of JSON.
std::string verdict_json(const Record& record, const Verdict& verdict);

}  // namespace drainit::rehearse
