#include "server/service/access/tokens.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <utility>

#include "server/core/base/escape.h"
#include "server/core/base/sha256.h"
#include "server/core/base/text.h"
#include "server/core/check/error_detail.h"

namespace precision {

StatusOr<Tokens> Tokens::Parse(std::string_view text) {
  Tokens tokens;
  const std::string decoded = DecodeTextFile(text);
  int number = 0;
  for (std::string_view line : Split(decoded, '\n')) {
    ++number;
    line = Trim(line);
    if (line.empty() || line.starts_with('#')) continue;
    const size_t gap = line.find_last_of(" \t");
    const std::string_view token = gap == std::string_view::npos ? "" : line.substr(gap + 1);
    Entry entry{Sha256::Of(token)};
    bool valid =
        !token.empty() && std::ranges::all_of(token, [](char c) { return c > ' ' && c < 0x7F; });
    for (const std::string_view role : Split(line.substr(0, gap), ',')) {
      entry.read |= Trim(role) == "read";
      entry.submit |= Trim(role) == "submit";
      valid &= Trim(role) == "read" || Trim(role) == "submit";
    }
    if (!valid) {
      return Invalid(
          "line {} is not \"ROLES TOKEN\", with the roles read, submit or read,submit "
          "and a token of printable ASCII",
          number);
    }
    tokens.entries_.push_back(std::move(entry));
  }
  if (tokens.entries_.empty()) return Invalid("the file holds no token");
  return tokens;
}

StatusOr<Principal> Tokens::Check(std::string_view token, Permission needed) const {
  if (token.empty()) return absl::UnauthenticatedError("this server needs a bearer token");
  const std::string digest = Sha256::Of(token);
  bool read = false;
  bool submit = false;
  for (const Entry& entry : entries_) {
    const bool match = CRYPTO_memcmp(entry.digest.data(), digest.data(), digest.size()) == 0;
    read |= static_cast<int>(match) & static_cast<int>(entry.read);
    submit |= static_cast<int>(match) & static_cast<int>(entry.submit);
  }
  if (!read && !submit) return absl::UnauthenticatedError("the token is not valid");
  if (const Principal who{read, submit}; who.May(needed)) return who;
  return WithReason(v1::ErrorDetail::REASON_TOKEN_REFUSED,
                    Error(StatusCode::kPermissionDenied, "the token lacks the role {}",
                          needed == Permission::kRead ? "read" : "submit"));
}

}  // namespace precision
