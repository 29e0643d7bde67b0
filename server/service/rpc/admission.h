// What every call goes through: access, admission, timing and the conversion of its status.
#pragma once

#include <absl/functional/function_ref.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/server_interceptor.h>

#include <atomic>
#include <memory>
#include <string_view>

#include "server/service/access/access.h"
#include "server/service/metrics/metrics.h"
#include "server/service/runtime/log.h"

namespace precision {

// Safe from any thread.
class Admission {
 public:
  using Work = absl::FunctionRef<Status(const Principal&)>;

  // The references must outlive it.
  Admission(const Access& access, Metrics& metrics, const Log& log, int64_t max_checks,
            int64_t max_streams)
      : access_(access),
        metrics_(metrics),
        log_(log),
        max_checks_(max_checks),
        max_streams_(max_streams) {}

  // `method` is a string literal.
  grpc::Status Serve(grpc::ServerContext& context, std::string_view method, Permission needed,
                     Work work);
  // Serve for a call that brings tensors, and so takes one of max_checks slots.
  grpc::Status ServeInSlot(grpc::ServerContext& context, std::string_view method, Work work);

  // The same for a stream, which takes the memory of one window too.
  grpc::Status ServeStream(grpc::ServerContext& context, std::string_view method, Work work);

  // From now on, calls for a slot get UNAVAILABLE.
  void Drain() { draining_ = true; }
  bool draining() const { return draining_; }
  int64_t active() const { return active_; }

  // Applies the access rules to reflection, whose handler is gRPC's own.
  std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> ReflectionGuard() const;

 private:
  const Access& access_;
  Metrics& metrics_;
  const Log& log_;
  const int64_t max_checks_;
  const int64_t max_streams_;
  std::atomic<int64_t> streams_ = 0;
  std::atomic<int64_t> active_ = 0;
  std::atomic<bool> draining_ = false;
};

// Ends a call from any thread. Unlike TryCancel, it tells the client why.
void EndCall(grpc::ServerContextBase& context, const Status& status);

}  // namespace precision
