#include "client/cpp/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <random>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "precision/version.h"
#include "server/core/base/address.h"
#include "server/core/base/descriptor.h"
#include "server/core/base/text.h"

namespace precision {
namespace {

using Seconds = std::chrono::duration<double>;

StatusOr<std::shared_ptr<grpc::ChannelCredentials>> Credentials(const ClientOptions& options) {
  if (options.tls_cert.empty() != options.tls_key.empty())
    return Invalid("a client certificate and its key go together");
  if (!options.tls && options.tls_ca.empty() && options.tls_cert.empty())
    return grpc::InsecureChannelCredentials();
  grpc::SslCredentialsOptions tls;
  for (const auto& [path, pem] : {std::pair(&options.tls_ca, &tls.pem_root_certs),
                                  {&options.tls_cert, &tls.pem_cert_chain},
                                  {&options.tls_key, &tls.pem_private_key}}) {
    if (path->empty()) continue;
    ASSIGN_OR_RETURN(*pem, ReadWholeFile(*path));
    if (pem->find("-----BEGIN ") == std::string::npos)
      return Invalid("{}: it is not a PEM file", *path);
  }
  return grpc::SslCredentials(tls);
}

bool IsLoopback(const ClientOptions& options) {
  const StatusOr<HostPort> place = ParseHostPort(options.address);
  return place.ok() && place->IsLoopback();
}

// What gRPC's own message leaves out, when there is no connection.
std::string ConnectionHint(const ClientOptions& options, const Status& status) {
  for (const char* const name : {"grpc_proxy", "https_proxy", "http_proxy"}) {
    const char* const proxy = std::getenv(name);
    if (proxy == nullptr || *proxy == '\0' || IsLoopback(options)) continue;
    const std::string_view url = proxy;
    return fmt::format("; unless no_proxy lists it, it goes through the proxy {} (${})",
                       url.substr(url.rfind('@') + 1), name);
  }
  const bool plain = !options.tls && options.tls_ca.empty() && options.tls_cert.empty();
  return plain && !absl::StrContains(status.message(), "refused") &&
                 absl::StrContains(status.message(), "last error")
             ? "; if the server expects TLS, pass --tls or --tls-ca"
             : "";
}

grpc::ChannelArguments Arguments(const ClientOptions& options) {
  grpc::ChannelArguments arguments;
  if (IsLoopback(options)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetLoadBalancingPolicyName("round_robin");
  // gRPC's own retries cannot replay a long stream, and keep a copy of its start.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2000);
  // Notice a server that vanishes in the middle of a long check.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 60'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return arguments;
}

// Between half and one and a half times `pause`, so that a farm does not retry in step.
Seconds Jittered(Seconds pause) {
  std::random_device entropy;
  return pause * std::uniform_real_distribution(0.5, 1.5)(entropy);
}

std::string Trailer(const grpc::ClientContext& context, const char* key) {
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto found = trailers.find(key);
  return found == trailers.end() ? "" : std::string(found->second.data(), found->second.size());
}

// Any other status may be gRPC's own, and then has no trailers.
bool IsAnswer(const Status& status) {
  return status.ok() || absl::IsInvalidArgument(status) || absl::IsNotFound(status) ||
         absl::IsPermissionDenied(status) || absl::IsUnimplemented(status);
}

// A call that meets a server's shutdown is cancelled. One whose server dies behind a proxy ends
// without a status, which gRPC reports as UNKNOWN or INTERNAL.
bool IsTransient(const Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) || absl::IsUnknown(status) ||
         absl::IsInternal(status);
}

}  // namespace

Status StatusOfCall(const grpc::ClientContext& context, const grpc::Status& status) {
  // Abseil and gRPC number their status codes alike.
  Status own(static_cast<StatusCode>(status.error_code()), status.error_message());
  if (IsAnswer(own) && NaturalLess(Trailer(context, kVersionKey), kVersion)) {
    return Error(StatusCode::kUnimplemented,
                 "the server is older than this client, which is {}; upgrade the server first",
                 kVersion);
  }
  if (!own.ok()) own.SetPayload(kErrorDetailKey, absl::Cord(Trailer(context, kErrorDetailKey)));
  return own;
}

StatusOr<std::unique_ptr<Client::Connection>> Client::Connection::Open(
    const ClientOptions& options) {
  if (options.address.empty())
    return Invalid("no server is named; pass --server HOST:PORT or set PRECISION_SERVER");
  if (std::ranges::any_of(options.token, [](char c) { return c <= ' ' || c > '~'; })) {
    return Invalid("a token is printable ASCII without spaces");
  }
  ASSIGN_OR_RETURN(const auto credentials, Credentials(options));
  const auto channel = grpc::CreateCustomChannel(options.address, credentials, Arguments(options));
  return std::unique_ptr<Connection>(
      new Connection{options, channel, v1::PrecisionService::NewStub(channel),
                     v1::HistoryService::NewStub(channel), v1::GoldenService::NewStub(channel)});
}

void Client::Connection::Prepare(Deadline deadline, grpc::ClientContext& context) const {
  context.set_deadline(deadline);
  if (!options.token.empty()) context.AddMetadata("authorization", "Bearer " + options.token);
}

Status Client::Connection::Retry(Deadline deadline,
                                 absl::FunctionRef<Status(grpc::ClientContext&)> attempt) const {
  Seconds pause = kFirstPause;
  for (int retries = 0;; ++retries) {
    grpc::ClientContext context;
    Prepare(deadline, context);
    Status status = attempt(context);
    if (ReasonOf(status) == v1::ErrorDetail::REASON_TOKEN_REFUSED)
      status = absl::UnauthenticatedError(status.message());
    if (status.ok() || IsBadInput(status)) return status;
    const auto until = std::chrono::system_clock::now() +
                       std::chrono::ceil<std::chrono::milliseconds>(Jittered(pause));
    if (!IsTransient(status)) return Within(options.address, status);
    if (retries >= options.retries || until > deadline) {
      return Error(
          status.code(), "{}: {}{}", options.address, Message(status),
          channel->GetState(false) == GRPC_CHANNEL_READY ? "" : ConnectionHint(options, status));
    }
    // gRPC reconnects only while something polls the channel.
    channel->WaitForConnected(until);
    std::this_thread::sleep_until(until);
    pause = std::min<Seconds>(2 * pause, kLongestPause);
  }
}

}  // namespace precision
