// The dashboard over a million reports: 250 builds in 90 days, each running 50 ops on 4 devices in
// 20 cases. One check in 200 fails.

#include <httplib.h>

#include <array>
#include <chrono>
#include <deque>
#include <filesystem>
#include <string>
#include <vector>

#include "server/service/history/schema.h"
#include "server/service/records/insertion.h"
#include "tests/bench/comparison.h"
#include "tests/support/tensors.h"
#include "tests/support/test_server.h"

namespace precision::test {
namespace {

constexpr int kBuilds = 250;
constexpr int kChecksPerBuild = 4000;

void Fill(Database& database) {
  Random random(1);
  const Numbers golden = Normal(random, 64);
  const auto judged = [&](const Numbers& actual) {
    return Check(Request("", {Inline("float16", actual), Inline("float32", golden)})).value();
  };
  const std::array models = {judged(golden), judged(Normal(random, 64))};
  for (int build = 0; build < kBuilds; ++build) {
    std::deque<Record> records;
    std::vector<const Record*> group;
    for (int i = 0; i < kChecksPerBuild; ++i) {
      v1::CheckReport report = models[random() % 200 == 0 ? 1 : 0];
      report.set_report_id(KeyOf({std::to_string(build), std::to_string(i)}));
      *report.mutable_create_time() = TimeUtil::MicrosecondsToTimestamp(
          absl::ToUnixMicros(absl::Now()) - 90 * kDayMicros * (kBuilds - 1 - build) / kBuilds);
      v1::Subject& subject = *report.mutable_subject();
      subject.set_op(fmt::format("op{}", i % 50));
      subject.set_device(fmt::format("device{}", i / 50 % 4));
      subject.set_case_name(fmt::format("case{}", i / 200));
      subject.set_build(fmt::format("build{}", build));
      subject.set_run_id(fmt::format("run{}", build));
      records.emplace_back(report).body = report.SerializeAsString();
      group.push_back(&records.back());
    }
    InsertRecords(database, group).value();
  }
}

}  // namespace

void BenchHistory(const std::string& url) {
  const TempFolder folder;
  {
    constexpr std::chrono::minutes kPatience(5);
    const DatabasePtr database = (url.empty() ? OpenSqlite(folder.path("history.sqlite"), kPatience)
                                              : OpenPostgres(url, kPatience))
                                     .value();
    if (!Migrate(*database, 0).ok()) throw std::runtime_error("cannot create the tables");
    Fill(*database);
    database->Execute(url.empty() ? "PRAGMA wal_checkpoint(TRUNCATE)" : "VACUUM ANALYZE")
        .IgnoreError();
  }
  if (url.empty())
    fmt::print(
        "history: {} bytes a report\n",
        std::filesystem::file_size(folder.path("history.sqlite")) / kBuilds / kChecksPerBuild);
  const TestServer server({.state_dir = folder.path(), .history = {.database = url}});
  httplib::Client client("http://" + server.server().http_address());
  const std::string series =
      KeyOf({"", "", "op7", "device1", "case3", "output", "[64]", "float16", "dtype_tolerance"});
  for (const std::string& page : std::vector<std::string>{
           "/", "/?days=90", "/?op=op7&device=device1", "/reports", "/reports?verdict=error",
           "/reports?build=build0", "/reports?op=op7&device=device1&case=case3",
           "/reports?op=absent", "/reports?case=ABSENT", "/runs", "/runs?op=none", "/flaky",
           "/compare?base=run%3Drun8&head=run%3Drun9",
           "/compare?base=build%3Dbuild8&head=device%3Ddevice1", "/run?id=run9", "/series",
           "/series?id=" + series, "/report?id=" + KeyOf({"9", "9"})}) {
    std::vector<double> times(7);
    for (double& time : times) {
      time = 1e3 * Seconds([&] {
               const httplib::Result reply = client.Get(page);
               if (!reply || reply->status != 200) throw std::runtime_error(page + " failed");
             });
    }
    fmt::print("{:<58} {:8.1f} ms  (under 300)\n", page, Quantile(times, 0.5));
  }
}

}  // namespace precision::test
