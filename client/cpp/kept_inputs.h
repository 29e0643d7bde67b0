// Leaving the files that a failed kernel read in the server's store.
#pragma once

#include "client/cpp/connection.h"

namespace precision {

// Uploads the case's input files, and lists them in `kept`. One that cannot be read or stored stops
// no other: it is listed without a digest, and `report` gets a note. An error is an outage.
Status KeepInputFiles(const Client::Connection& connection, Client::Connection::Deadline deadline,
                      const Case& what, v1::CheckRequest& kept, v1::CheckReport& report);

}  // namespace precision
