// The service's shared parts under many threads, with no gRPC, so that ThreadSanitizer can watch.

#include <functional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "server/core/base/sha256.h"
#include "server/core/check/checker.h"
#include "server/service/goldens/golden_store.h"
#include "server/service/history/caller_history.h"
#include "server/service/metrics/metrics.h"
#include "server/service/records/reports.h"
#include "tests/support/matchers.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

TEST(ServiceThreadsTest, ChecksUploadsQueriesAndScrapesGoTogether) {
  constexpr int kThreads = 6;
  constexpr int kRounds = 25;
  const TempFolder folder;
  const Log log(false, Log::Level::kError);
  const auto goldens = GoldenStore::Create(folder.path("goldens"), 1 << 30).value();
  const auto history = History::Open({.store_timeout_seconds = 600}, folder.path(), log).value();
  Metrics metrics(3);
  ThreadPool pool(3);
  SpoolSpace space({});
  const Checker checker(pool, space,
                        {.open_stored = std::bind_front(&GoldenStore::Open, goldens.get())}, {});
  const auto work = [&](int seed) {
    for (int round = 0; round < kRounds; ++round) {
      const std::string bytes(300'000, static_cast<char>(round % 4));
      const std::string digest = Sha256::Of(bytes);
      std::string_view left = bytes;
      ASSERT_THAT(goldens->Add(digest, std::ssize(bytes), [&] { return std::exchange(left, ""); }),
                  IsOk());
      v1::CheckRequest request =
          Request("", {Raw("int8", std::string(bytes.size(), 1)), Raw("int8", "")});
      request.mutable_outputs(0)->mutable_golden()->set_sha256(digest);
      if (round % 2 == 0) *request.add_outputs() = request.outputs(0);
      request.mutable_subject()->set_op(std::to_string(seed));
      request.mutable_subject()->set_build(std::to_string(round));
      const v1::CheckReport report = checker.Run(request).value();
      EXPECT_EQ(report.verdict(), round % 4 == 1 ? v1::VERDICT_PASS : v1::VERDICT_FAIL);
      EXPECT_EQ(history->Store(report, report).storage, v1::CheckReport::STORAGE_STORED);
      EXPECT_THAT(history->RefreshDrifts({}), IsOk());
      metrics.RecordCheck(report);
      EXPECT_THAT(metrics.Render({}), HasSubstr("precision_checks_total"));
    }
  };
  std::vector<std::jthread> threads(kThreads);
  for (int i = 0; i < kThreads; ++i) threads[i] = std::jthread(work, i);
  threads.clear();
  v1::ListReportsRequest all;
  all.set_page_size(kThreads * kRounds + 1);
  EXPECT_EQ(CallerHistory(*history, Principal::Unrestricted())
                .Read(ListReports, all)
                .value()
                .reports_size(),
            kThreads * kRounds);
}

}  // namespace
}  // namespace precision::test
