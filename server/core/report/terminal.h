// Pieces of text for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "precision/v1/precision.pb.h"

namespace precision {

// The verdict's word, coloured if asked.
std::string PaintedVerdict(v1::Verdict verdict, bool colour);
// `code` is an ANSI colour such as 31.
std::string Paint(std::string_view text, int code, bool colour);

// Indented lines of a user's text. A bar before each keeps it from passing for a line of the
// report, or for a command to CI.
std::string Quoted(std::string_view text);

// Aligns columns, and makes each cell Printable.
class TextTable {
 public:
  explicit TextTable(std::vector<std::string> headings) { AddRow(std::move(headings)); }

  // `verdict`, if there is one, colours the first cell.
  void AddRow(std::vector<std::string> cells, v1::Verdict verdict = v1::VERDICT_UNSPECIFIED);
  std::string Render(std::string_view indent = "", bool colour = false) const;

 private:
  std::vector<std::vector<std::string>> rows_;
  std::vector<v1::Verdict> verdicts_;
};

}  // namespace precision
