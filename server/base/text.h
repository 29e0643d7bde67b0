// Handling text that users supplied.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace precision {

// Replaces each byte that is not part of a valid UTF-8 sequence with U+FFFD. One such byte in a
// string field would make a whole protobuf message unreadable.
std::string ValidUtf8(std::string_view text);

// ValidUtf8, with control characters written as escapes such as \n and \x1b: one harmless line
// for a terminal or a log.
std::string Printable(std::string_view text);

// Printable, then escaped for HTML and XML text and attributes. Line breaks are kept.
std::string EscapeMarkup(std::string_view text);

// A JSON string literal that is also safe inside an HTML script element.
std::string JsonString(std::string_view text);

// The text of a file without the byte-order mark that Windows tools add; UTF-16 becomes UTF-8.
std::string DecodeTextFile(std::string_view bytes);

// ValidUtf8 of at most `max_bytes` of `text`, followed by "..." if any was cut.
std::string Abbreviate(std::string_view text, size_t max_bytes);

std::string Lowercase(std::string_view text);
std::string_view Trim(std::string_view text);
std::vector<std::string_view> Split(std::string_view text, char separator);
std::string Join(const std::vector<std::string>& parts, std::string_view separator = ", ");

// Joins the `name` of every row of a table, for an error that lists the valid choices.
template <typename Table>
std::string JoinNames(const Table& table) {
  std::vector<std::string> names;
  names.reserve(std::size(table));
  for (const auto& row : table) names.emplace_back(row.name);
  return Join(names);
}

// A whole decimal number with optional white space around it.
std::optional<int64_t> ParseInteger(std::string_view text);

// A decimal number, a power such as 2^-8, or true or false as 1 or 0.
std::optional<double> ParseNumber(std::string_view text);

// A number for people: whole numbers in full, others to four significant digits.
std::string Brief(double value);

// 32 random hexadecimal digits.
std::string RandomId();

}  // namespace precision
