#include "server/service/daemon/grpc_log.h"

#include <grpc/support/log.h>
#include <grpcpp/version_info.h>

#include <string>

// From this release on, gRPC logs through Abseil.
#if GRPC_CPP_VERSION_MINOR >= 66
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink_registry.h"
#endif

namespace precision {

void ForwardGrpcLog(const Log& log) {
  static const Log& target = log;
#if GRPC_CPP_VERSION_MINOR >= 66
  struct Sink : absl::LogSink {
    void Send(const absl::LogEntry& entry) override {
      if (entry.log_severity() >= absl::LogSeverity::kError)
        target.Warn("gRPC", {{"error", std::string(entry.text_message())}});
    }
  };
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(new Sink);
#else
  gpr_set_log_function([](gpr_log_func_args* line) {
    target.Warn("gRPC", {{"error", line->message}});
  });
#endif
}

}  // namespace precision
