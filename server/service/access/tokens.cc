#include "server/service/access/tokens.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "server/core/base/escape.h"
#include "server/core/base/sha256.h"
#include "server/core/base/text.h"
#include "server/core/base/text_file.h"
#include "server/core/check/error_detail.h"

namespace precision {
namespace {

constexpr std::string_view kName = "name=";
constexpr size_t kMaxPatterns = 1000;  // Of one token, on all its lines.

// It may end in a comma.
bool IsRoleList(std::string_view text) {
  if (text.ends_with(',')) text.remove_suffix(1);
  return std::ranges::all_of(
      Split(text, ','), [](std::string_view role) { return role == "read" || role == "submit"; });
}

}  // namespace

StatusOr<Tokens::Entry> Tokens::ParseLine(std::string_view line) {
  const std::vector<std::string> words =
      absl::StrSplit(Absl(line), absl::ByAnyChar(" \t"), absl::SkipEmpty());
  // There may be spaces around the roles' comma.
  std::string roles = words[0];
  size_t next = 1;
  while (next + 1 < words.size() && (roles.ends_with(',') || (words[next].starts_with(',') &&
                                                              IsRoleList(roles + words[next]))))
    roles += words[next++];
  if (next == words.size() || !IsRoleList(roles) || roles.ends_with(',') ||
      !std::ranges::all_of(words[next], absl::ascii_isgraph)) {
    return Invalid(
        "it is not \"ROLES TOKEN [PROJECT...]\", with the roles read, submit or read,submit and a "
        "token of printable ASCII");
  }
  if (next + 1 < words.size() && IsRoleList(words[next]))
    return Invalid("its roles need a comma between them");
  Entry entry{Sha256::Of(words[next]),
              {.read = roles.find("read") != std::string::npos,
               .submit = roles.find("submit") != std::string::npos}};
  for (const std::string& word : std::span(words).subspan(next + 1)) {
    if (word.starts_with(kName)) {
      entry.grant.name = ValidUtf8(word.substr(kName.size()));
    } else {
      RETURN_IF_ERROR(CheckProjectPattern(word));
      // The word is not quoted, as a line in the wrong order may have its token here.
      if (word.find_first_of(",=") != std::string::npos) {
        return Invalid(
            "a project has a comma or an equals sign. Part projects with spaces, and put nothing "
            "before them; if a name has such a character, write ? for it");
      }
      entry.grant.projects.push_back(word);
    }
  }
  return entry;
}

StatusOr<Tokens> Tokens::Parse(std::string_view text) {
  Tokens tokens;
  const std::string decoded = DecodeTextFile(text);
  int number = 0;
  std::map<std::string, size_t> patterns;
  for (std::string_view line : Split(decoded, '\n')) {
    ++number;
    line = Trim(line);
    if (line.empty() || line.starts_with('#')) continue;
    ASSIGN_OR_RETURN(Entry entry, Within(fmt::format("line {}", number), ParseLine(line)));
    const auto& [digest, grant] = entry;
    if ((patterns[digest] += grant.projects.size()) > kMaxPatterns) {
      return Invalid("line {}: the token has over {} patterns; cover several projects with a *",
                     number, kMaxPatterns);
    }
    tokens.entries_.push_back(std::move(entry));
  }
  if (tokens.entries_.empty()) return Invalid("the file holds no token");
  return tokens;
}

StatusOr<Principal> Tokens::Check(std::string_view token, Permission needed) const {
  if (token.empty()) return absl::UnauthenticatedError("this server needs a bearer token");
  const std::string digest = Sha256::Of(token);
  bool known = false;
  bool everywhere = false;
  Principal who{.name = "token " + digest.substr(0, 8)};
  std::set<std::string> projects;
  for (const auto& [its_digest, grant] : entries_) {
    if (CRYPTO_memcmp(its_digest.data(), digest.data(), digest.size()) != 0) continue;
    known = true;
    if (!grant.name.empty()) who.name = grant.name;
    if (!grant.May(needed)) continue;
    who.read = who.read || grant.read;
    who.submit = who.submit || grant.submit;
    everywhere = everywhere || !grant.confined();
    projects.insert(grant.projects.begin(), grant.projects.end());
  }
  if (!known) return absl::UnauthenticatedError("the token is not valid");
  if (!everywhere) who.projects.assign(projects.begin(), projects.end());
  if (who.May(needed)) return who;
  return WithReason(v1::ErrorDetail::REASON_TOKEN_REFUSED,
                    Error(StatusCode::kPermissionDenied, "the token lacks the role {}",
                          needed == Permission::kRead ? "read" : "submit"));
}

}  // namespace precision
