#pragma once

#include "server/service/history/history.h"
#include "server/service/web/http_server.h"

namespace precision {

// Adds the dashboard's routes. `history` must outlive `server`; if it is null, the pages say how
// to turn it on.
void AddDashboard(History* history, HttpServer& server);

}  // namespace precision
