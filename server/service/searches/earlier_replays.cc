#include "server/service/searches/earlier_replays.h"

#include <algorithm>
#include <utility>

#include "server/service/records/search_rows.h"
#include "server/service/searches/case_kernels.h"

namespace precision {
namespace {

constexpr size_t kMaxReplays = 8;
constexpr size_t kMaxReplayBytes = 64 << 10;
// Branches whose first search still runs know nothing yet, and so many are passed over.
constexpr int64_t kMostBranches = 8;

// With no kernel on `device`, all have a say, and the one that was searched last goes first.
std::vector<std::string> ReplaysOf(std::vector<CaseKernel> kernels, const std::string& device) {
  const auto is_elsewhere = [&](const CaseKernel& one) {
    return one.kernel.report().subject().device() != device;
  };
  if (!std::ranges::all_of(kernels, is_elsewhere)) std::erase_if(kernels, is_elsewhere);
  std::ranges::sort(kernels, std::greater(), [](const CaseKernel& one) {
    return ToMicros(one.kernel.report().create_time());
  });
  std::vector<std::string> replays;
  for (const CaseKernel& one : kernels) {
    for (const v1::Kernel::OpenFinding& open : one.kernel.findings()) {
      const std::string& replay = open.finding().replay();
      if (!open.finding().known() && !replay.empty() && replay.size() <= kMaxReplayBytes &&
          replays.size() < kMaxReplays && std::ranges::count(replays, replay) == 0)
        replays.push_back(replay);
    }
  }
  return replays;
}

}  // namespace

StatusOr<std::vector<std::string>> EarlierReplays(Database& database, const v1::Subject& subject) {
  const std::string test = SearchedTestKey(ColumnText(subject.project()), ColumnText(subject.op()),
                                           ColumnText(subject.case_name()));
  ASSIGN_OR_RETURN(const Rows cases,
                   database.Query("SELECT key FROM searched_cases WHERE test = ? ORDER BY branch = "
                                  "? DESC, updated DESC LIMIT ?",
                                  {test, ColumnText(subject.branch()), kMostBranches}));
  for (const Row& row : cases) {
    ASSIGN_OR_RETURN(std::vector<CaseKernel> kernels, KernelsOfCase(database, row.Text(0)));
    std::erase_if(kernels, [](const CaseKernel& one) { return !one.informed; });
    if (!kernels.empty()) return ReplaysOf(std::move(kernels), ColumnText(subject.device()));
  }
  return std::vector<std::string>();
}

}  // namespace precision
