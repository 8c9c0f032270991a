// drainit's messages, on stderr. Logging never blocks for long, throws or kills, whatever stderr is.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include "drainit/core/attempt.hpp"
#include "drainit/core/settings.hpp"

namespace drainit::log {

/// A value that only the JSON format shows on its own. The message says the same in words.
struct Field {
  Field(std::string_view key, long long value);
  Field(std::string_view key, std::string_view value);
  Field(std::string_view key, const std::vector<std::string>& values);

  std::string json;
};

void configure(LogFormat format, LogLevel level);
bool enabled(LogLevel level);

void write(LogLevel level, std::string_view event, std::string_view message,
           const std::vector<Field>& fields = {}) noexcept;

template <class... Args>
void info(std::string_view event, fmt::format_string<Args...> format, Args&&... args) noexcept {
  attempt([&] { write(LogLevel::info, event, fmt::format(format, std::forward<Args>(args)...)); });
}

template <class... Args>
void warning(std::string_view event, fmt::format_string<Args...> format, Args&&... args) noexcept {
  attempt([&] { write(LogLevel::warning, event, fmt::format(format, std::forward<Args>(args)...)); });
}

template <class... Args>
void debug(std::string_view event, fmt::format_string<Args...> format, Args&&... args) noexcept {
  attempt([&] { write(LogLevel::debug, event, fmt::format(format, std::forward<Args>(args)...)); });
}

/// Logs an error, and leaves it where Kubernetes looks for the reason why a container ended.
void failure(std::string_view event, std::string_view message, const std::vector<Field>& fields = {}) noexcept;

/// Gives lines that found stderr full a last, short chance.
void flush() noexcept;

}  // namespace drainit::log
