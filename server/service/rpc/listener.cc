#include "server/service/rpc/listener.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/security/tls_credentials_options.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/version_info.h>

#include <utility>

#include "server/core/base/address.h"

namespace precision {
namespace {

namespace experimental = grpc::experimental;

constexpr int kCertificateRefreshSeconds = 1;

std::shared_ptr<grpc::ServerCredentials> Credentials(const Access& access) {
  if (access.tls() == nullptr) return grpc::InsecureServerCredentials();
  const CertificateFiles& files = access.certificate_files();
  const auto provider = std::make_shared<experimental::FileWatcherCertificateProvider>(
      files.identity_path(), files.identity_path(), files.authorities_path(),
      kCertificateRefreshSeconds);
#if GRPC_CPP_VERSION_MINOR >= 80
  auto options = experimental::TlsServerCredentialsOptions::Create(provider).value();
  if (access.mutual_tls()) options.set_root_certificate_provider(provider);
#else
  experimental::TlsServerCredentialsOptions options(provider);
  options.watch_identity_key_cert_pairs();
  if (access.mutual_tls()) options.watch_root_certs();
#endif
  // Access::Authorize turns away a caller who gives none.
  if (access.mutual_tls())
    options.set_cert_request_type(GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  return experimental::TlsServerCredentials(options);
}

void SetTransport(const ListenerOptions& options, grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(options.max_message_bytes));
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Without its probe, gRPC holds a whole connection to about one message a round trip. With it,
  // every stream's window grows to megabytes, so fewer streams can then be admitted.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, options.far() ? 1 : 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES,
                             static_cast<int>(options.stream_window_bytes));
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 1 << 20);
  builder.AddChannelArgument(GRPC_ARG_TCP_MAX_READ_CHUNK_SIZE, 256 << 10);
  // Find peers that vanished, and let clients ping while a long check is silent.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5000);
  // The grace after the age stays unlimited, so that it outlasts any upload. Streams that stall
  // are ended by StreamWatch.
  if (options.max_connection_seconds > 0) {
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS,
                               static_cast<int>(options.max_connection_seconds * 1000));
  }
  // Threads that stay are cheaper than one made for each call.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 16);
}

}  // namespace

StatusOr<Listener> Listen(const ListenerOptions& options, const Access& access,
                          const Admission& admission, const std::vector<grpc::Service*>& services) {
  ASSIGN_OR_RETURN(HostPort place, ParseHostPort(options.address));
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  SetTransport(options, builder);
  builder.AddListeningPort(options.address, Credentials(access), &place.port);
  for (grpc::Service* const service : services) builder.RegisterService(service);
  std::vector<std::unique_ptr<experimental::ServerInterceptorFactoryInterface>> interceptors;
  interceptors.push_back(admission.ReflectionGuard());
  builder.experimental().SetInterceptorCreators(std::move(interceptors));
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) {
    return Error(
        StatusCode::kUnavailable,
        "cannot listen for gRPC on {}: the port is in use, or the address is not this machine's",
        options.address);
  }
  return Listener{std::move(server), place.Text()};
}

}  // namespace precision
