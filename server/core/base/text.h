// Abseil's string functions for std::string_view, which Debian's Abseil does not take for its own.
#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fnmatch.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace precision {

inline absl::string_view Absl(std::string_view text) { return {text.data(), text.size()}; }

inline std::string Lowercase(std::string_view text) { return absl::AsciiStrToLower(Absl(text)); }

inline std::string_view Trim(std::string_view text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace(Absl(text));
  return {trimmed.data(), trimmed.size()};
}

inline std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (const absl::string_view part : absl::StrSplit(Absl(text.empty() ? "" : text), separator)) {
    parts.emplace_back(part.data(), part.size());
  }
  return parts;
}

inline std::string Join(const std::vector<std::string>& parts, std::string_view separator = ", ") {
  return absl::StrJoin(parts, Absl(separator));
}

// Joins the `name` of every row of a table, for an error that lists the valid choices.
template <typename Table>
std::string JoinNames(const Table& table) {
  return absl::StrJoin(table, ", ", [](std::string* out, const auto& row) { *out += row.name; });
}

// Compares runs of digits as numbers, so that "layer2" comes before "layer10".
inline bool NaturalLess(std::string_view one, std::string_view other) {
  const auto take_number = [](std::string_view& text) {
    const size_t end = std::min(text.find_first_not_of("0123456789"), text.size());
    const size_t zeros = std::min(text.find_first_not_of('0'), end);
    const std::string_view digits = text.substr(zeros, end - zeros);
    text.remove_prefix(end);
    return std::pair(digits.size(), digits);
  };
  for (std::string_view a = one, b = other; !a.empty() || !b.empty();) {
    if (a.empty() || b.empty()) return a.empty();
    if (absl::ascii_isdigit(a[0]) && absl::ascii_isdigit(b[0])) {
      if (const auto x = take_number(a), y = take_number(b); x != y) return x < y;
      continue;
    }
    if (a[0] != b[0]) return a < b;
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  return one < other;
}

// `pattern` is a shell's. Text also matches itself, so a name with brackets needs no escapes.
inline bool MatchesPattern(const std::string& pattern, std::string_view text) {
  return pattern == text || fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
}

}  // namespace precision
