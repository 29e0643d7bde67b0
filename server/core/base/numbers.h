// Numbers as people type and read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace precision {

// A whole decimal number with optional white space around it.
std::optional<int64_t> ParseInteger(std::string_view text);
// A decimal number, a power such as 2^-8, or true or false as 1 or 0.
std::optional<double> ParseNumber(std::string_view text);

// Whole numbers in full, and others to four digits, or as many as keep 0.99999 from reading as 1.
std::string Brief(double value);
// Brief for a figure and its limit: they read alike only if they are equal.
std::pair<std::string, std::string> BriefApart(double value, double other);
// "37.5%". Only 1 reads as "100%".
std::string Percent(double ratio);
// "1 case", "2 cases", "2 mismatches" or "2 series".
std::string Counted(int64_t count, std::string_view noun);

}  // namespace precision
