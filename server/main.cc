// precisiond: flags, signals and the process's own settings.

#include <sys/resource.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <memory>
#include <new>
#include <string_view>
#include <thread>

#include "precision/version.h"
#include "server/core/base/process.h"
#include "server/core/kernels/kernels.h"
#include "server/core/tensor/mapping.h"
#include "server/service/daemon/grpc_log.h"
#include "server/service/daemon/server.h"

namespace precision {
namespace {

// How long stopping may take after the grace period, should a read or a database have hung.
constexpr auto kLastResort = std::chrono::seconds(4);

// Each check holds a socket and up to four files.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Before any thread starts, so that all of them leave these signals to sigwait.
sigset_t TakeSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A closed socket or a file over its size limit is an error to report, not a reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return signals;
}

int Serve(const ServerOptions& options) {
  const sigset_t signals = TakeSignals();
  TuneProcess(Lifetime::kServer);
  AllowMapping();
  RaiseDescriptorLimit();
  // Never freed, as gRPC's threads may log while the process ends.
  const Log& log = *new Log(options.json_log, options.log_level);
  std::set_new_handler([] {
    constexpr std::string_view kLine =
        "precisiond: out of memory; lower --max-memory-bytes or --max-checks\n";
    std::fwrite(kLine.data(), 1, kLine.size(), stderr);
    std::_Exit(1);
  });
  ForwardGrpcLog(log);
  StatusOr<std::unique_ptr<Server>> started = Server::Start(options, log);
  if (!started.ok()) {
    log.Write(Log::Level::kError, "cannot start", {{"error", Message(started.status())}});
    log.Flush();
    return 1;
  }
  std::unique_ptr<Server>& server = *started;
  log.Info("serving", {{"grpc", server->grpc_address()},
                       {"http", server->http_address()},
                       {"max_memory_bytes", static_cast<double>(options.spool.max_memory_bytes)},
                       {"version", kVersion},
                       {"simd", kernels::TargetName()}});
  for (int number = 0; sigwait(&signals, &number) == 0 && number == SIGHUP;) server->Reload();
  log.Info("stopping");
  server->Drain();
  std::thread([&log] {
    std::this_thread::sleep_for(kLastResort);
    log.Warn("stopped without waiting for work that has hung");
    log.Flush();
    std::_Exit(0);
  }).detach();
  server.reset();
  log.Info("stopped");
  log.Flush();
  return 0;
}

}  // namespace
}  // namespace precision

int main(int argc, char** argv) {
  const auto parsed = precision::ParseOptions(argc, argv);
  const auto* const options = std::get_if<precision::ServerOptions>(&parsed);
  return options != nullptr ? precision::Serve(*options) : *std::get_if<int>(&parsed);
}
