// Bearer tokens and what they allow.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/status.h"
#include "server/service/access/principal.h"

namespace precision {

class Tokens {
 public:
  // One token a line: its roles (read, submit or read,submit), the token, and perhaps name=NAME and
  // patterns of projects. Lines that start with # are comments. No error repeats anything from the
  // file.
  static StatusOr<Tokens> Parse(std::string_view text);

  // UNAUTHENTICATED for an unknown token, and PERMISSION_DENIED if it lacks the role. The time
  // taken does not tell how much of a token is right. Several lines of one token add up.
  StatusOr<Principal> Check(std::string_view token, Permission needed) const;

 private:
  struct Entry {
    std::string digest;
    Principal grant;
  };
  static StatusOr<Entry> ParseLine(std::string_view line);

  std::vector<Entry> entries_;
};

}  // namespace precision
