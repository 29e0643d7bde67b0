// What the searches of one case add up to. It knows no database.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/service/drift/points.h"

namespace precision {

// One search, as the table `searches` has it.
struct SearchLine {
  int64_t id = 0;  // Of its report's row.
  int64_t created = 0;
  std::string device;
  std::string build;
  std::optional<BuildPlace> place;  // Of its build.
  bool conclusive = false;          // A finding that it lacks is mended.
  bool stray = false;               // It ended before it knew its device.
  std::vector<std::string> findings;
};

// The pointers lead into the lines that it was made from.
struct Timeline {
  struct Span {
    const SearchLine* first;
    const SearchLine* last;
  };

  const SearchLine* latest = nullptr;
  std::map<std::string, Span> open;  // By FindingDigest.
  // Whether any search went far enough to say which findings the kernel has.
  bool informed = false;
};

// By device. It sorts the lines.
std::map<std::string, Timeline> TimelinesOf(std::vector<SearchLine>& lines);

}  // namespace precision
