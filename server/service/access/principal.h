// Who asks.
#pragma once

namespace precision {

enum class Permission {
  kAny,     // Either of the others.
  kRead,    // History, the dashboard and the metrics.
  kSubmit,  // Checks, golden uploads and accepting drift.
};

// What Access found a caller to be. The history answers no query without one.
struct Principal {
  // The server itself, and every caller of one that has no tokens.
  static constexpr Principal Unrestricted() { return {.read = true, .submit = true}; }

  bool May(Permission needed) const {
    return (read && needed != Permission::kSubmit) || (submit && needed != Permission::kRead);
  }

  bool read = false;
  bool submit = false;
};

}  // namespace precision
