#include "server/core/base/numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "server/core/base/text.h"

namespace precision {
namespace {

std::string Digits(double value, int digits) { return fmt::format("{:.{}g}", value, digits); }

// With as many digits, from `digits` on, as tell `value` from `other`.
std::string Distinct(double value, double other, int digits) {
  for (;; ++digits) {
    std::string text = Digits(value, digits);
    if (digits >= 17 || text != Digits(other, digits)) return text;
  }
}

}  // namespace

std::optional<int64_t> ParseInteger(std::string_view text) {
  text = Trim(text);
  int64_t value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

std::optional<double> ParseNumber(std::string_view text) {
  const std::string word = Lowercase(Trim(text));
  if (word == "true" || word == "false") return word == "true" ? 1 : 0;
  const auto decimal = [](std::string_view digits) -> std::optional<double> {
    if (digits.starts_with('+')) digits.remove_prefix(1);
    double value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
    return value;
  };
  const size_t mark = std::min(word.find('^'), word.find("**"));
  if (mark == std::string::npos) return decimal(word);
  const std::optional<double> base = decimal(word.substr(0, mark));
  const std::optional<double> power = decimal(word.substr(mark + (word[mark] == '^' ? 1 : 2)));
  if (!base || !power) return std::nullopt;
  return std::copysign(std::pow(std::abs(*base), *power), *base);
}

std::string Brief(double value) {
  if (std::abs(value) < 1e15 && value == std::rint(value)) return fmt::format("{:.0f}", value);
  // A cosine or a ratio says all that it has to say by its distance from 1.
  return Distinct(value, std::copysign(1.0, value), 4);
}

std::pair<std::string, std::string> BriefApart(double value, double other) {
  if (value == other || std::isnan(value) || std::isnan(other)) return {Brief(value), Brief(other)};
  const auto text = [](double x, double unlike) {
    if (x == std::rint(x)) return Brief(x);
    if (Digits(x, 4) == Digits(unlike, 4)) return Distinct(x, unlike, 4);
    return Brief(x);
  };
  // Beside a small limit, a figure that is nearly 1 is a relative error, and not a cosine.
  if (std::abs(other) <= 0.25 && Digits(value, 4) == "1") return {"1", Brief(other)};
  return {text(value, other), text(other, value)};
}

std::string Percent(double ratio) {
  if (std::isinf(ratio)) return "infinite";
  if (ratio >= 9.995 && ratio < 1e4) return fmt::format("{:.0f}%", 100 * ratio);
  return (ratio == 1 ? "100" : Distinct(100 * ratio, 100, 3)) + "%";
}

std::string Counted(int64_t count, std::string_view noun) {
  const bool as_it_is = count == 1 || noun.ends_with('s');
  return fmt::format("{} {}{}", count, noun, as_it_is ? "" : noun.ends_with("ch") ? "es" : "s");
}

}  // namespace precision
