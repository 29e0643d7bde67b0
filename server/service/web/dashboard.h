#pragma once

#include <string>

#include "server/service/goldens/golden_store.h"
#include "server/service/history/history.h"
#include "server/service/web/http_server.h"

namespace precision {

// The pointers may be null. With no history, the pages say how to turn it on.
struct Site {
  History* history = nullptr;
  GoldenStore* goldens = nullptr;
  std::string grpc_address;
  bool tls = false;
};

// Adds the dashboard's routes. What `site` points to must outlive `server`.
void AddDashboard(const Site& site, HttpServer& server);

}  // namespace precision
