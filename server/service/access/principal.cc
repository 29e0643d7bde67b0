#include "server/service/access/principal.h"

#include <algorithm>

#include "server/core/base/escape.h"
#include "server/core/base/text.h"
#include "server/core/check/error_detail.h"

namespace precision {

// fnmatch would stop at a NUL and count bytes, and so disagree with the databases.
bool MatchesProject(std::string_view pattern, std::string_view project) {
  const auto after_character = [&](size_t at) {
    while (++at < project.size() && (project[at] & 0xC0) == 0x80) {
    }
    return at;
  };
  size_t in_pattern = 0;
  size_t star = std::string_view::npos;
  size_t star_end = 0;
  for (size_t at = 0; at < project.size();) {
    const bool more = in_pattern < pattern.size();
    if (more && pattern[in_pattern] == '*') {
      star = in_pattern++;
      star_end = at;
    } else if (more && (pattern[in_pattern] == '?' || pattern[in_pattern] == project[at])) {
      at = pattern[in_pattern++] == '?' ? after_character(at) : at + 1;
    } else if (star != std::string_view::npos) {
      in_pattern = star + 1;
      at = star_end = after_character(star_end);
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', in_pattern) == std::string_view::npos;
}

Status CheckProjectPattern(std::string_view pattern) {
  constexpr size_t kMaxPatternBytes = 2048;
  if (pattern.size() > kMaxPatternBytes)
    return Invalid("a project's pattern has over {} bytes", kMaxPatternBytes);
  if (pattern.empty() || pattern.starts_with('#') || pattern != ValidUtf8(pattern) ||
      pattern.find_first_of(std::string_view("[\\\0", 3)) != std::string_view::npos) {
    return Invalid(
        "a project's pattern is a name, with * or ? as wildcards; it has no [ or \\, and does not "
        "start with #");
  }
  return OkStatus();
}

bool Principal::Has(std::string_view project) const {
  return !confined() || std::ranges::any_of(projects, [&](const std::string& pattern) {
    return MatchesProject(pattern, project);
  });
}

Status Principal::Require(std::string_view project) const {
  if (Has(project)) return OkStatus();
  return WithReason(
      v1::ErrorDetail::REASON_TOKEN_REFUSED,
      Error(StatusCode::kPermissionDenied, "the token is for {}, and the check names {}",
            Join(projects),
            project.empty() ? "no project"
                            : fmt::format("the project \"{}\"", Abbreviate(project, 100))));
}

}  // namespace precision
