// Criteria that an operator sets centrally.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "precision/v1/precision.pb.h"
#include "server/core/standards/standard.h"

namespace precision {

// Immutable, so safe from any thread.
class Policy {
 public:
  // The format is in docs/policy.md. An error names the entry and the field.
  static StatusOr<Policy> Parse(std::string_view text);

  // What an entry is matched against.
  struct Target {
    const v1::Subject& subject;
    std::span<const std::string_view> names;  // Of the output; any of them may match.
    const Operand& actual;
    bool has_baseline;
  };

  // Completes or replaces `criteria` from the first entry that matches. Returns the entry's name,
  // or nothing if there is none or it is for another standard than the one asked for or implied.
  std::string Apply(const Target& target, v1::Criteria& criteria) const;

  struct Entry {
    std::string name;
    // Shell patterns.
    std::string project = "*";
    std::string op = "*";
    std::string device = "*";
    std::string dtype = "*";
    std::string output = "*";
    v1::Criteria criteria;
    bool enforce = false;
  };

 private:
  std::vector<Entry> entries_;
};

}  // namespace precision
