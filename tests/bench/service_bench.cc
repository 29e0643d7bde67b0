// service_bench [files | calls]. The servers' log goes to standard error, as it would in use.

#include "server/base/process.h"
#include "tests/bench/comparison.h"

int main(int argc, char** argv) try {
  precision::TuneProcess();
  const std::string_view only = argc > 1 ? argv[1] : "";
  if (only != "calls") precision::test::BenchFiles();
  if (only != "files") precision::test::BenchCalls();
  return 0;
} catch (const std::exception& error) {
  std::printf("the benchmark failed: %s\n", error.what());
  return 1;
}
