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
  // One token a line: its roles (read, submit or read,submit), white space, the token. Lines that
  // start with # are comments. No error repeats anything from the file.
  static StatusOr<Tokens> Parse(std::string_view text);

  // UNAUTHENTICATED for an unknown token, and PERMISSION_DENIED if it lacks the role. The time
  // taken depends neither on which token matches nor on how much of it does.
  StatusOr<Principal> Check(std::string_view token, Permission needed) const;

 private:
  struct Entry {
    std::string digest;
    bool read = false;
    bool submit = false;
  };
  std::vector<Entry> entries_;
};

}  // namespace precision
