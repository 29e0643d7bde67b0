// Who asks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/status.h"

namespace precision {

enum class Permission {
  kAny,     // Either of the others.
  kRead,    // History, the dashboard and the metrics.
  kSubmit,  // Checks, golden uploads and accepting drift.
};

// In a pattern, * stands for any text and ? for one character.
bool MatchesProject(std::string_view pattern, std::string_view project);
Status CheckProjectPattern(std::string_view pattern);

// What Access found a caller to be. The history answers no query without one.
struct Principal {
  // The server itself, and every caller of one that has no tokens.
  static Principal Unrestricted() { return {.read = true, .submit = true}; }

  bool May(Permission needed) const {
    return (read && needed != Permission::kSubmit) || (submit && needed != Permission::kRead);
  }
  bool confined() const { return !projects.empty(); }
  bool Has(std::string_view project) const;
  // PERMISSION_DENIED unless it has the project.
  Status Require(std::string_view project) const;

  bool read = false;
  bool submit = false;
  std::string name = {};  // Of its token. It is no secret.
  // Sorted patterns, for the role that was asked for. With none, it has every project.
  std::vector<std::string> projects = {};
};

}  // namespace precision
