#include "server/core/base/wording.h"

#include <fmt/format.h>

namespace precision {

std::string Agreeing(int64_t count, std::string_view predicate) {
  if (count != 1 || predicate.empty()) return std::string(predicate);
  const std::string_view verb = predicate.substr(0, predicate.find(' '));
  const std::string singular = verb == "are"    ? "is"
                               : verb == "were" ? "was"
                               : verb == "have" ? "has"
                                                : fmt::format("{}s", verb);
  return fmt::format("{}{}", singular, predicate.substr(verb.size()));
}

std::string Counted(int64_t count, std::string_view noun, std::string_view predicate) {
  return fmt::format("{} {}", Counted(count, noun), Agreeing(count, predicate));
}

std::string CountedOf(int64_t count, int64_t total, std::string_view noun,
                      std::string_view predicate) {
  return fmt::format("{} of {} {}", count, Counted(total, noun), Agreeing(count, predicate));
}

std::string BriefError(double error) { return BriefApart(error, 0).first; }

}  // namespace precision
