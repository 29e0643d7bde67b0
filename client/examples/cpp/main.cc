// example HOST:PORT checks a tensor in memory.

#include <precision/client.h>
#include <precision/report.h>

#include <iostream>
#include <vector>

int main(int argc, char** argv) {
  const std::vector<float> actual = {0.1F, 0.2F, 0.3F};
  const std::vector<double> golden = {0.1, 0.2, 0.3};
  precision::Case what;
  what.AddOutput("y", precision::TensorRef::Of(actual), precision::TensorRef::Of(golden));
  what.request().mutable_criteria()->set_standard("roundoff");
  what.request().mutable_subject()->set_op("example");

  const auto client = precision::Client::Create({.address = argc > 1 ? argv[1] : ""});
  const auto report = client.ok() ? (*client)->Check(what) : client.status();
  if (!report.ok()) {
    std::cerr << report.status() << "\n";
    return precision::IsBadInput(report.status()) ? 2 : 3;
  }
  std::cout << precision::ReportText(*report);
  return report->verdict() == precision::v1::VERDICT_PASS ? 0 : 1;
}
