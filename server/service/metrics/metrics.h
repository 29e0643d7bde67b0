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
  // Of the kernels of one project, branch, op and device.
  struct Findings {
    std::string project;
    std::string branch;
    std::string op;
    std::string device;
    int64_t open = 0;  // Without the known ones.
    int64_t known = 0;
    // Kernels whose latest search is so.
    int64_t unfinished = 0;
    int64_t aborted = 0;
  };
  int64_t active_checks = 0;
  int64_t buffered_bytes = 0;
  int64_t spooled_bytes = 0;
  std::vector<Drifts> drifts = {};
  int64_t claimed_bytes = 0;
  int64_t journal_bytes = 0;
  int64_t dropped_reports = 0;  // From the journal, since the start.
  std::vector<Findings> findings = {};
};

// Safe from any thread.
class Metrics {
 public:
  // Once callers have made `max_label_sets` distinct sets of labels, new ones count as "other".
  // So do new series past about `max_samples`, the histograms first.
  //
  // If there are `branches`, which are shell patterns, a check of any other branch counts only as
  // traffic, and its findings not at all. One that names no branch always counts.
  explicit Metrics(int64_t max_label_sets, int64_t max_samples = 100'000,
                   std::vector<std::string> branches = {});
  ~Metrics();

  // Takes VERDICT_ERROR too. A search is one check, so its report must come once, when it has
  // ended. Its trials are no checks, but the ordinary one's errors are observed.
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
