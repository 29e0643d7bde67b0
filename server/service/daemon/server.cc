#include "server/service/daemon/server.h"

#include <absl/time/clock.h>
#include <grpcpp/health_check_service_interface.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <future>
#include <utility>
#include <vector>

#include "server/core/base/mutex.h"
#include "server/core/base/process.h"
#include "server/service/access/project_roots.h"
#include "server/service/goldens/caller_goldens.h"
#include "server/service/rpc/check_service.h"
#include "server/service/rpc/golden_service.h"
#include "server/service/rpc/history_service.h"
#include "server/service/web/dashboard.h"

namespace precision {
namespace {

constexpr const char* kText = "text/plain; charset=utf-8";

// What the server reads from disk or a database, any of which can keep it from starting.
struct Stores {
  std::unique_ptr<Access> access;
  ProjectRoots roots;
  std::unique_ptr<Reloadable<Policy>> policy;
  std::unique_ptr<History> history;
  std::unique_ptr<GoldenStore> goldens;
};

StatusOr<Stores> OpenStores(const ServerOptions& options, const Log& log) {
  Stores stores;
  ASSIGN_OR_RETURN(stores.access, Access::Create(options.access));
  RETURN_IF_ERROR(Within("--listen", stores.access->CheckListenAddress(options.listener.address)));
  RETURN_IF_ERROR(Within("--http", stores.access->CheckListenAddress(options.http)));
  ASSIGN_OR_RETURN(stores.roots, ProjectRoots::Create(options.data_roots, options.project_roots));
  stores.policy = std::make_unique<Reloadable<Policy>>(
      std::vector<std::string>(options.policy.empty() ? 0 : 1, options.policy),
      [](const auto& files) { return Policy::Parse(files[0]); });
  RETURN_IF_ERROR(stores.policy->Reload().status());
  if (!options.state_dir.empty()) {
    RETURN_IF_ERROR(Within(options.state_dir, CreateFolders(options.state_dir)));
    ASSIGN_OR_RETURN(stores.goldens,
                     GoldenStore::Create(options.state_dir + "/goldens", options.max_golden_bytes));
  }
  if (!options.state_dir.empty() || !options.history.database.empty()) {
    ASSIGN_OR_RETURN(stores.history, History::Open(options.history, options.state_dir, log));
  }
  return stores;
}

Sources SourcesOf(const Stores& stores, const Principal& who, const std::string& project) {
  Sources sources{
      .open_path = [&](const auto& path) { return stores.roots.Open(who, project, path); },
      .policy = [&] { return stores.policy->get(); }};
  if (stores.goldens == nullptr) return sources;
  sources.open_stored = [&](const std::string& digest) -> StatusOr<OpenedFile> {
    const CallerGoldens goldens(*stores.goldens, who);
    RETURN_IF_ERROR(goldens.Share(digest, project));
    return goldens.Open(digest);
  };
  return sources;
}

v1::Capabilities CapabilitiesOf(const Checker& checker, ServerOptions options) {
  v1::Capabilities capabilities = checker.Capabilities();
  for (const Limit& limit : LimitsOf(options))
    (*capabilities.mutable_limits())[limit.name] = limit.value;
  return capabilities;
}

}  // namespace

// Each member uses only those before it.
struct Server::Parts {
  const ServerOptions options;
  const Log& log;
  const Stores stores;
  Metrics metrics{options.max_label_sets, options.max_metric_samples, options.metrics_branches};
  ThreadPool pool{options.threads};
  SpoolSpace space{options.spool};
  Checker checker{pool, space, {.open_path = {}}, options.check};
  Recorder recorder{stores.history.get(), metrics, log, options.check};
  Admission admission{
      *stores.access, metrics, log, options.max_checks,
      std::max<int64_t>(options.spool.max_memory_bytes / 4 / options.listener.stream_window_bytes,
                        1)};
  StreamWatch watch{options.stream};
  // They leave some of the pool to the checks. Wide windows need none.
  Lanes lanes{space.budget().bands,
              options.listener.far() ? 0 : options.spool.max_memory_bytes / 32 * 7};
  CheckService checks{admission,
                      watch,
                      lanes,
                      checker,
                      std::bind_front(SourcesOf, std::cref(stores)),
                      recorder,
                      CapabilitiesOf(checker, options)};
  std::unique_ptr<grpc::Service> history =
      NewHistoryService(admission, stores.history.get(), stores.goldens.get());
  std::unique_ptr<grpc::Service> goldens =
      NewGoldenService(admission, watch, lanes, stores.goldens.get());
  HttpServer http{*stores.access};
  std::string http_address = {};
  Listener listener = {};
  std::future<void> shutdown = {};
  Mutex reload_mutex = {};
  Status access_status ABSL_GUARDED_BY(reload_mutex) = {};
  Ticker access_watcher{absl::Seconds(1), [this] { ReloadAccess(false); }};
  Ticker trimmer{absl::Seconds(2), [this] {
                   if (admission.active() == 0) TrimAllocator();
                 }};

  void ReloadAccess(bool asked) {
    const Lock lock(reload_mutex);
    const StatusOr<bool> changed = stores.access->Reload();
    if (changed.value_or(false)) log.Info("credentials reloaded");
    if (!changed.ok() && (asked || changed.status() != access_status)) {
      log.Warn("keeping the old credentials", {{"error", Message(changed.status())}});
    }
    access_status = changed.status();
  }

  // gRPC sends GOAWAY at once, so that clients turn to another replica, and lets running calls go
  // on.
  void StartShutdown() {
    if (!shutdown.valid())
      shutdown = std::async(std::launch::async, [this] { listener.server->Shutdown(); });
  }

  Page Readiness() const {
    if (admission.draining()) return {"stopping\n", 503, kText};
    if (stores.history != nullptr && stores.history->misconfigured())
      return {"the database refuses this server; see the log\n", 503, kText};
    if (stores.history != nullptr && stores.history->awaits_migration())
      return {"the history waits to be migrated; see the log\n", 503, kText};
    return {"ready\n", 200, kText};
  }

  Page RenderMetrics() {
    Levels levels{admission.active(), space.memory_in_use(), space.disk_in_use()};
    levels.claimed_bytes = space.budget().in_use() + checks.claimed();
    if (stores.history != nullptr) {
      levels.journal_bytes = stores.history->journal_bytes();
      levels.dropped_reports = stores.history->dropped_reports();
      for (const auto& [project, op, device, open] : stores.history->drift_counts()) {
        levels.drifts.push_back({project, op, device, open});
      }
      for (const FindingCount& count : stores.history->finding_counts()) {
        levels.findings.push_back({count.project, count.branch, count.op, count.device, count.open,
                                   count.known, count.unfinished, count.aborted});
      }
    }
    return {metrics.Render(levels), 200, "text/plain; version=0.0.4; charset=utf-8"};
  }
};

Server::Server(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Server::~Server() {
  // The moment lets the replies of checks that have just finished reach their clients.
  parts_->StartShutdown();
  if (parts_->shutdown.wait_for(std::chrono::seconds(1)) == std::future_status::timeout) {
    grpc_server_cancel_all_calls(parts_->listener.server->c_server());
  }
  parts_->shutdown.wait();
}

StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options, const Log& log) {
  ASSIGN_OR_RETURN(Stores stores, OpenStores(options, log));
  std::unique_ptr<Parts> owned(new Parts{options, log, std::move(stores)});
  Parts& parts = *owned;
  ASSIGN_OR_RETURN(parts.listener,
                   Listen(options.listener, *parts.stores.access, parts.admission,
                          {&parts.checks, parts.history.get(), parts.goldens.get()}));
  std::unique_ptr<Server> server(new Server(std::move(owned)));
  parts.listener.server->GetHealthCheckService()->SetServingStatus(
      v1::PrecisionService::service_full_name(), true);
  parts.http.AddOpen("/healthz", [](const Query& /*query*/) { return Page{"ok\n", 200, kText}; });
  parts.http.AddOpen("/readyz", [&parts](const Query& /*query*/) { return parts.Readiness(); });
  parts.http.AddForReaders("/metrics",
                           [&parts](const Visitor& visitor, const Query& /*query*/) {
                             return visitor.who.confined()
               ? Page{"the metrics name all projects, so they need a token that has all\n", 403, kText}
               : parts.RenderMetrics();
                           });
  AddDashboard({parts.stores.history.get(), parts.stores.goldens.get(), parts.listener.address,
                parts.stores.access->tls() != nullptr},
               parts.http);
  ASSIGN_OR_RETURN(parts.http_address, parts.http.Start(options.http));
  return server;
}

void Server::Reload() {
  parts_->ReloadAccess(true);
  if (parts_->options.policy.empty()) return;
  if (const Status status = parts_->stores.policy->Reload().status(); status.ok()) {
    parts_->log.Info("policy reloaded");
  } else {
    parts_->log.Warn("keeping the old policy", {{"error", Message(status)}});
  }
}

void Server::Drain() {
  parts_->admission.Drain();
  parts_->listener.server->GetHealthCheckService()->SetServingStatus(false);
  parts_->StartShutdown();
  const absl::Time deadline = absl::Now() + absl::Seconds(parts_->options.grace_seconds);
  while (parts_->admission.active() > 0 && absl::Now() < deadline)
    absl::SleepFor(absl::Milliseconds(10));
  if (const int64_t left = parts_->admission.active(); left > 0) {
    parts_->log.Warn("the grace period is over", {{"running_checks", static_cast<double>(left)}});
  }
}

const std::string& Server::grpc_address() const { return parts_->listener.address; }
const std::string& Server::http_address() const { return parts_->http_address; }

}  // namespace precision
