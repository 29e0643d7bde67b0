// What precisiond's flags set.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "server/core/check/limits.h"
#include "server/core/tensor/spool.h"
#include "server/service/access/access.h"
#include "server/service/history/history.h"
#include "server/service/rpc/listener.h"
#include "server/service/rpc/stream_watch.h"

namespace precision {

struct ServerOptions {
  ListenerOptions listener;
  std::string http = "127.0.0.1:9464";
  std::vector<std::string> data_roots;
  std::vector<std::string> project_roots;
  std::string state_dir;
  std::string policy;
  std::vector<std::string> metrics_branches;
  int threads = 0;
  double grace_seconds = 30;
  bool json_log = false;
  Log::Level log_level = Log::Level::kInfo;

  AccessOptions access;
  HistoryOptions history;
  CheckLimits check;
  SpoolLimits spool;
  StreamLimits stream;
  int64_t max_checks = 512;
  int64_t max_golden_bytes = int64_t{64} << 30;
  int64_t max_label_sets = 2000;
  int64_t max_metric_samples = 100'000;
};

// A limit with a flag of its own. It has the same name in Capabilities and in refusals.
struct Limit {
  std::string name;
  int64_t& value;
  std::string description;
  int64_t least = 1;
  int64_t most = int64_t{1} << 56;
};
std::vector<Limit> LimitsOf(ServerOptions& options);

// Reads the flags, and PRECISION_<FLAG> for those not given. For --help, --version or a mistake it
// prints, and gives the exit status.
std::variant<ServerOptions, int> ParseOptions(int argc, char** argv);

}  // namespace precision
