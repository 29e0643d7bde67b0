#include "server/service/web/http_server.h"

#include <httplib.h>

#include <type_traits>
#include <utility>

#include "server/core/base/address.h"

namespace precision {
namespace {

// A connection holds a thread while it is open, so there are plenty and connections are short.
constexpr size_t kThreads = 32;

// Runs in each handshake, so a reloaded certificate serves the next connection.
int UseCurrentCertificate(SSL* ssl, void* access) {
  const auto tls = static_cast<const Access*>(access)->tls();
  SSL_CTX* const source = tls->context.get();
  STACK_OF(X509)* chain = nullptr;
  SSL_CTX_get0_chain_certs(source, &chain);
  SSL_set1_verify_cert_store(ssl, SSL_CTX_get_cert_store(source));
  return SSL_use_cert_and_key(ssl, SSL_CTX_get0_certificate(source),
                              SSL_CTX_get0_privatekey(source), chain, 1);
}

bool SetUpTls(const Access& access, SSL_CTX* context) {
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cert_cb(context, UseCurrentCertificate, const_cast<Access*>(&access));
  // A resumed session would outlive a change of the client CA.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(context, 0);
  if (access.mutual_tls()) SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  return true;
}

std::unique_ptr<httplib::Server> MakeServer(const Access& access) {
  if (access.tls() == nullptr) return std::make_unique<httplib::Server>();
  // Current releases of the library pass the context by an untyped pointer.
  return std::make_unique<httplib::SSLServer>([&access](auto&& context) {
    if constexpr (std::is_same_v<decltype(context), SSL_CTX&>) {
      return SetUpTls(access, &context);
    } else {
      return SetUpTls(access, static_cast<SSL_CTX*>(context));
    }
  });
}

// The library cuts a value at its second "=", which base=branch=main has.
Query QueryOf(const httplib::Request& request) {
  const size_t start = request.target.find('?');
  const std::string text = start == std::string::npos ? "" : request.target.substr(start + 1);
  std::string escaped;
  bool in_value = false;
  for (const char c : text) {
    escaped += c == '=' && in_value ? "%3D" : std::string(1, c);
    in_value = c != '&' && (in_value || c == '=');
  }
  httplib::Params params;
  httplib::detail::parse_query_text(escaped, params);
  return {params.begin(), params.end()};
}

void Respond(const HttpServer::Handler& handler, const httplib::Request& request,
             httplib::Response& response) {
  Page page = handler(QueryOf(request));
  response.status = page.status;
  response.body = std::move(page.body);
  response.set_header("Content-Type", page.content_type);
}

}  // namespace

HttpServer::HttpServer(const Access& access) : access_(access), server_(MakeServer(access)) {
  server_->new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  server_->set_keep_alive_max_count(1);
  server_->set_keep_alive_timeout(2);
  server_->set_payload_max_length(0);
  server_->set_tcp_nodelay(true);
  // The library's default lets a second server share the port.
  server_->set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  server_->set_pre_routing_handler([](const httplib::Request& request,
                                      httplib::Response& response) {
    // The library prefers Brotli, at a setting that takes seconds for a large page.
    httplib::Headers& headers = const_cast<httplib::Request&>(request).headers;
    const bool gzip = request.get_header_value("Accept-Encoding").find("gzip") != std::string::npos;
    headers.erase("Accept-Encoding");
    if (gzip) headers.emplace("Accept-Encoding", "gzip");
    if (request.method == "GET" || request.method == "HEAD") {
      return httplib::Server::HandlerResponse::Unhandled;
    }
    response.status = 405;
    return httplib::Server::HandlerResponse::Handled;
  });
  server_->set_default_headers(
      {{"Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; img-src data:; "
        "form-action 'self'; base-uri 'none'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Referrer-Policy", "no-referrer"}});
}

HttpServer::~HttpServer() {
  server_->stop();
  if (thread_.joinable()) thread_.join();
}

void HttpServer::AddOpen(const std::string& path, Handler handler) {
  server_->Get(path, std::bind_front(Respond, std::move(handler)));
}

void HttpServer::AddForReaders(const std::string& path, ReaderHandler handler) {
  server_->Get(path, [this, handler = std::move(handler)](const httplib::Request& request,
                                                          httplib::Response& response) {
    const auto* const ssl = static_cast<const SSL*>(request.ssl);
    const bool certified = ssl != nullptr && SSL_get0_peer_certificate(ssl) != nullptr;
    const StatusOr<Principal> who =
        access_.Authorize(request.get_header_value("Authorization"), certified, Permission::kRead);
    if (who.ok()) {
      const Visitor visitor{*who, request.get_header_value("Host")};
      return Respond(std::bind_front(std::cref(handler), visitor), request, response);
    }
    // Basic makes a browser ask for the token, as the password.
    // It asks again only after a 401, so a token that lacks the role gets that too.
    const bool browser = request.get_header_value("Authorization").starts_with("Basic ");
    response.status = absl::IsUnauthenticated(who.status()) || browser ? 401 : 403;
    response.set_header("WWW-Authenticate", R"(Basic realm="precision", charset="UTF-8")");
    response.set_content(Message(who.status()) +
                             "\nIn a browser, give a token with the role read as the "
                             "password, with any user name.\n",
                         "text/plain");
  });
}

StatusOr<std::string> HttpServer::Start(const std::string& address) {
  ASSIGN_OR_RETURN(HostPort place, ParseHostPort(address));
  if (place.port == 0) {
    place.port = server_->bind_to_any_port(place.host);
  } else if (!server_->bind_to_port(place.host, place.port)) {
    place.port = -1;
  }
  if (place.port < 0) {
    return Error(
        StatusCode::kUnavailable,
        "cannot listen for HTTP on {}: the port is in use, or the address is not this machine's",
        address);
  }
  thread_ = std::thread([this] { server_->listen_after_bind(); });
  // Stopping has no effect until it runs.
  while (!server_->is_running()) std::this_thread::yield();
  return place.Text();
}

}  // namespace precision
