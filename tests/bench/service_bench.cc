// service_bench [files | calls | history [POSTGRESQL_URL]]. The servers' log goes to standard
// error, as it would in use.

#include <string_view>

#include "server/core/base/process.h"
#include "server/core/tensor/mapping.h"
#include "tests/bench/comparison.h"

int main(int argc, char** argv) try {
  precision::TuneProcess(precision::Lifetime::kServer);
  precision::AllowMapping();
  const std::string_view only = argc > 1 ? argv[1] : "";
  if (only.empty() || only == "files") precision::test::BenchFiles();
  if (only.empty() || only == "calls") precision::test::BenchCalls();
  if (only.empty() || only == "history") precision::test::BenchHistory(argc > 2 ? argv[2] : "");
  return 0;
} catch (const std::exception& error) {
  std::printf("the benchmark failed: %s\n", error.what());
  return 1;
}
