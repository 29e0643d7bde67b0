// The golden store as one caller may use it.
#pragma once

#include <set>
#include <string>

#include "precision/v1/precision.pb.h"
#include "server/service/access/principal.h"
#include "server/service/goldens/golden_store.h"

namespace precision {

// To a caller that is confined to projects, a file is missing unless it is theirs. An upload names
// no project, so it belongs to those who have all of the uploader's. It becomes a project's own
// when a check or a report of that project uses it.
class CallerGoldens {
 public:
  // The references must outlive it.
  CallerGoldens(GoldenStore& store, const Principal& who) : store_(store), who_(who) {}

  // As in GoldenStore.
  StatusOr<bool> Contains(const std::string& digest) const;
  bool Holds(const std::string& digest) const;
  StatusOr<OpenedFile> Open(const std::string& digest) const;
  Status Add(const std::string& digest, int64_t size, const GoldenStore::NextBytes& next) const;

  // Gives the file to one of the caller's projects. FAILED_PRECONDITION if it is another's.
  Status Share(const std::string& digest, const std::string& project) const;

 private:
  StatusOr<bool> MayUse(const std::string& digest) const;

  GoldenStore& store_;
  const Principal& who_;
};

// The stored files that a request names.
std::set<std::string> DigestsOf(const v1::CheckRequest& request);

}  // namespace precision
