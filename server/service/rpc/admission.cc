#include "server/service/rpc/admission.h"

#include <absl/cleanup/cleanup.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security_constants.h>

#include <chrono>
#include <string>

#include "precision/version.h"
#include "server/core/base/escape.h"
#include "server/core/check/error_detail.h"
#include "server/core/check/report_size.h"
#include "server/service/rpc/metadata.h"

namespace precision {
namespace {

namespace experimental = grpc::experimental;

StatusOr<Principal> Authorize(const Access& access, const grpc::ServerContextBase& context,
                              Permission needed) {
  const bool certified =
      access.mutual_tls() && context.auth_context() != nullptr &&
      !context.auth_context()->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME).empty();
  return access.Authorize(MetadataOf(context, "authorization"), certified, needed);
}

class ReflectionInterceptor final : public experimental::Interceptor {
 public:
  ReflectionInterceptor(const Access& access, grpc::ServerContextBase& context)
      : access_(access), context_(context) {}

  void Intercept(experimental::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(
            experimental::InterceptionHookPoints::POST_RECV_INITIAL_METADATA)) {
      const Status allowed = Authorize(access_, context_, Permission::kAny).status();
      if (!allowed.ok()) EndCall(context_, allowed);
    }
    batch->Proceed();
  }

 private:
  const Access& access_;
  grpc::ServerContextBase& context_;
};

class ReflectionInterceptors final : public experimental::ServerInterceptorFactoryInterface {
 public:
  explicit ReflectionInterceptors(const Access& access) : access_(access) {}

  experimental::Interceptor* CreateServerInterceptor(experimental::ServerRpcInfo* call) override {
    if (!std::string_view(call->method()).starts_with("/grpc.reflection.")) return nullptr;
    return new ReflectionInterceptor(access_, *call->server_context());
  }

 private:
  const Access& access_;
};

}  // namespace

void EndCall(grpc::ServerContextBase& context, const Status& status) {
  grpc_call_cancel_with_status(context.c_call(), static_cast<grpc_status_code>(status.code()),
                               Message(status).c_str(), nullptr);
}

grpc::Status Admission::Serve(grpc::ServerContext& context, std::string_view method,
                              Permission needed, Work work) {
  const auto start = std::chrono::steady_clock::now();
  const StatusOr<Principal> who = Authorize(access_, context, needed);
  const Status status = who.ok() ? work(*who) : who.status();
  const std::string code = absl::StatusCodeToString(status.code());
  metrics_.RecordRpc(
      method, code,
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  // A check with bad input has its own line.
  if (!who.ok() || (!status.ok() && !IsBadInput(status))) {
    log_.Warn(
        "call ended",
        {{"method", method}, {"code", code}, {"peer", context.peer()}, {"error", Message(status)}});
  }
  context.AddTrailingMetadata(kVersionKey, std::string(kVersion));
  if (const auto detail = status.GetPayload(kErrorDetailKey))
    context.AddTrailingMetadata(kErrorDetailKey, std::string(*detail));
  // Abseil and gRPC number their status codes alike.
  return {static_cast<grpc::StatusCode>(status.code()),
          Abbreviate(Message(status), kMaxErrorBytes)};
}

grpc::Status Admission::ServeInSlot(grpc::ServerContext& context, std::string_view method,
                                    Work work) {
  return Serve(context, method, Permission::kSubmit, [&](const Principal& who) {
    if (draining_) return absl::UnavailableError("the server is stopping; try again");
    for (int64_t active = active_; active < max_checks_;) {
      if (!active_.compare_exchange_weak(active, active + 1)) continue;
      const absl::Cleanup leave = [this] { --active_; };
      return work(who);
    }
    return Error(StatusCode::kUnavailable, "the server is at max_checks ({}); try again",
                 max_checks_);
  });
}

grpc::Status Admission::ServeStream(grpc::ServerContext& context, std::string_view method,
                                    Work work) {
  return ServeInSlot(context, method, [&](const Principal& who) {
    const absl::Cleanup leave = [this] { --streams_; };
    if (++streams_ <= max_streams_) return work(who);
    return Error(StatusCode::kUnavailable,
                 "max_memory_bytes has room for the windows of {} streams; try again",
                 max_streams_);
  });
}

std::unique_ptr<experimental::ServerInterceptorFactoryInterface> Admission::ReflectionGuard()
    const {
  return std::make_unique<ReflectionInterceptors>(access_);
}

}  // namespace precision
