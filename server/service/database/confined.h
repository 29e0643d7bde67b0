// A history that holds only one caller's projects.
#pragma once

#include <string>

#include "server/service/access/principal.h"
#include "server/service/database/database.h"

namespace precision {

// In every SELECT, each table that has a project is replaced by its rows of the caller's, so no
// query can forget them. The other tables are reached only by the keys of those rows. A write is
// passed on as it is, and must take its keys from a SELECT.
class ConfinedDatabase final : public Database {
 public:
  // The references must outlive it.
  ConfinedDatabase(Database& whole, const Principal& who) : whole_(whole), who_(who) {}

  Dialect dialect() const override { return whole_.dialect(); }
  StatusOr<Rows> Query(const std::string& sql, const Values& values = {}) override;

 private:
  Database& whole_;
  const Principal& who_;
};

}  // namespace precision
