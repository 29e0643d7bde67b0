#include "server/core/report/terminal.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/core/base/escape.h"
#include "server/core/report/presentation.h"

namespace precision {
namespace {

int ColourOf(v1::Verdict verdict) {
  return verdict == v1::VERDICT_PASS ? 32 : verdict == v1::VERDICT_FAIL ? 31 : 33;
}

size_t Characters(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string Paint(std::string_view text, int code, bool colour) {
  return colour ? fmt::format("\x1b[1;{}m{}\x1b[0m", code, text) : std::string(text);
}

std::string PaintedVerdict(v1::Verdict verdict, bool colour) {
  return Paint(VerdictWord(verdict), ColourOf(verdict), colour);
}

std::string Quoted(std::string_view text) {
  if (text.empty()) return "";
  std::string lines;
  for (const std::string_view line : Split(text, '\n'))
    lines += (line.empty() ? "    |" : "    | ") + Printable(line) + "\n";
  return lines;
}

void TextTable::AddRow(std::vector<std::string> cells, v1::Verdict verdict) {
  for (std::string& cell : cells) cell = Printable(cell);
  rows_.push_back(std::move(cells));
  verdicts_.push_back(verdict);
}

std::string TextTable::Render(std::string_view indent, bool colour) const {
  std::vector<size_t> widths(rows_[0].size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < widths.size(); ++i)
      widths[i] = std::max(widths[i], Characters(row.at(i)));
  }
  std::string text;
  for (size_t r = 0; r < rows_.size(); ++r) {
    std::string line(indent);
    for (size_t i = 0; i < widths.size(); ++i) {
      const std::string& cell = rows_[r][i];
      line += Paint(cell, ColourOf(verdicts_[r]),
                    colour && i == 0 && verdicts_[r] != v1::VERDICT_UNSPECIFIED);
      line.append(widths[i] - Characters(cell) + 2, ' ');
    }
    text += line.erase(line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace precision
