// The parts of precisiond, wired together.
#pragma once

#include <memory>
#include <string>

#include "server/service/daemon/options.h"

namespace precision {

class Server {
 public:
  // Returns once both ports are open. `log` must outlive the server.
  static StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options, const Log& log);
  // Cancels the calls that are running, and waits for them. That is for ever if one is stuck in a
  // read.
  ~Server();

  // Rereads the policy, the tokens and the certificates. A bad file is logged, and changes nothing.
  void Reload();
  // Drops readiness and closes the gRPC port, then waits for the running ones or for the end of
  // the grace period.
  void Drain();

  const std::string& grpc_address() const;
  const std::string& http_address() const;

 private:
  struct Parts;
  explicit Server(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace precision
