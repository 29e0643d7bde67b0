#include "server/service/history/file_endings.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "absl/strings/str_replace.h"
#include "server/core/formats/folder.h"
#include "server/service/records/record.h"

namespace precision {
namespace {

constexpr int kFirstRevisionWithoutEndings = 3;

struct Spellings {
  std::string bare;
  std::string with_ending;  // The same, if the output is not named after a file.
};

Spellings SpellingsOf(const v1::PrecisionResult& result) {
  const std::string& name = result.output();
  const auto golden = std::ranges::find(result.inputs(), v1::ROLE_GOLDEN, &v1::Input::role);
  // A result has no inputs if it was missing, or was cut down to fit its report.
  const std::filesystem::path file = golden == result.inputs().end() ? name : golden->origin();
  const std::string bare =
      absl::StrReplaceAll(name, {{file.filename().native(), file.stem().native()}});
  if (WithEnding(bare, file.native()) == name) return {bare, name};
  return {name, WithEnding(name, file.native())};
}

// If the new key has a series already, both stay.
Status RenameSeries(Database& database, const std::string& from, const std::string& to,
                    const std::string& output) {
  return database.Transaction([&]() -> Status {
    ASSIGN_OR_RETURN(
        const Rows renamed,
        database.Query("UPDATE series SET key = ?, output = ?, revision = revision + 1 WHERE key = "
                       "? AND NOT EXISTS (SELECT 1 FROM series WHERE key = ?) RETURNING key",
                       {to, ColumnText(output), from, to}));
    if (renamed.empty()) return OkStatus();
    RETURN_IF_ERROR(database.Execute("UPDATE points SET series = ? WHERE series = ?", {to, from}));
    return database.Execute("UPDATE acceptances SET series = ? WHERE series = ?", {to, from});
  });
}

// Takes the reports from the latest back, so that an output's latest name decides.
struct Renamer {
  Database& database;
  // Both hold the keys of series under their names with endings.
  std::set<std::string> unvisited = {};
  std::set<std::string> named_outright = {};

  Status Visit(int64_t id, v1::CheckReport& report) {
    std::map<std::string, int> namesakes;
    for (const v1::PrecisionResult& result : report.results())
      ++namesakes[SpellingsOf(result).bare];
    bool changed = false;
    for (v1::PrecisionResult& result : *report.mutable_results()) {
      const auto [bare, with_ending] = SpellingsOf(result);
      // Beside y.bin, y.npy still has its ending.
      if (bare == with_ending || namesakes[bare] > 1) continue;
      const std::string key = SeriesKey(report.subject(), result, with_ending);
      const bool has_ending = result.output() == with_ending;
      if (has_ending && report.api_revision() >= kFirstRevisionWithoutEndings)
        named_outright.insert(key);
      if (named_outright.contains(key)) continue;
      if (unvisited.erase(key) > 0)
        RETURN_IF_ERROR(
            RenameSeries(database, key, SeriesKey(report.subject(), result, bare), bare));
      if (report.divergence().output() == with_ending)
        report.mutable_divergence()->set_output(bare);
      result.set_output(bare);
      changed = changed || has_ending;
    }
    if (!changed) return OkStatus();
    return database.Execute("UPDATE bodies SET figures = ? WHERE id = ?",
                            {Blob{Outline(report)}, id});
  }
};

}  // namespace

Status DropFileEndings(Database& database) {
  Renamer renamer{database};
  ASSIGN_OR_RETURN(const Rows series,
                   database.Query("SELECT key FROM series WHERE output LIKE '%.%'"));
  for (const Row& row : series) renamer.unvisited.insert(row.Text(0));
  v1::CheckReport report;
  for (int64_t before = INT64_MAX;;) {
    ASSIGN_OR_RETURN(const Rows rows,
                     database.Query("SELECT id, coalesce(figures, report) FROM bodies WHERE id < ? "
                                    "ORDER BY id DESC LIMIT 32",
                                    {before}));
    if (rows.empty()) return OkStatus();
    for (const Row& row : rows) {
      before = row.Integer(0);
      // A damaged report is an error for whoever reads it, and must not keep the server down.
      if (report.ParseFromString(row.Text(1))) RETURN_IF_ERROR(renamer.Visit(before, report));
    }
  }
}

}  // namespace precision
