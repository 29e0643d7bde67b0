#pragma once

#include "client/cpp/connection.h"

namespace precision {

// Sends one case to the server, with its uploads and retries.
StatusOr<v1::CheckReport> Submit(const Client::Connection& connection, const Case& what,
                                 const Progress& progress);

}  // namespace precision
