// What the server exports to Prometheus.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "precision/v1/precision.pb.h"

namespace precision {

// Figures that are read when Prometheus asks.
struct Levels {
  struct Drifts {
    std::string project;
    std::string op;
    std::string device;
    int64_t open = 0;
  };
  int64_t active_checks = 0;
  int64_t buffered_bytes = 0;
  int64_t spooled_bytes = 0;
  std::vector<Drifts> drifts = {};
};

// Safe from any thread.
class Metrics {
 public:
  // Once callers have made `max_label_sets` distinct sets of labels, new ones count as "other".
  explicit Metrics(int64_t max_label_sets);
  ~Metrics();

  // Takes VERDICT_ERROR too.
  void RecordCheck(const v1::CheckReport& report);
  void RecordRpc(std::string_view method, std::string_view code, double seconds);
  void RecordUnstoredReport();

  // In Prometheus's text format.
  std::string Render(const Levels& levels);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace precision
