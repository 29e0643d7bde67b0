#include "server/core/report/html.h"

#include <absl/strings/str_replace.h>

#include <algorithm>

namespace precision {

extern const std::string_view kStyleSheet;

namespace {

// Whether markup shows more text than a name. Such a cell gets a wide column, in which only a word
// that fills a whole line is split. No word of the others ever is.
bool IsLong(std::string_view markup) {
  constexpr int kLongestName = 24;
  int shown = 0;
  bool in_tag = false;
  for (const char c : markup) {
    in_tag = in_tag || c == '<';
    shown += in_tag ? 0 : 1;
    in_tag = in_tag && c != '>';
  }
  return shown > kLongestName;
}

// Lets a line break at the joints of a word that may not fit one, such as a test's id.
std::string WithJoints(const std::string& markup) {
  constexpr size_t kLongestWord = 40;
  std::string out;
  for (size_t at = 0; at < markup.size();) {
    const bool tag = markup[at] == '<';
    const size_t end =
        std::min(markup.find_first_of(tag ? ">" : " <", at + 1), markup.size()) + (tag ? 1 : 0);
    const std::string piece = markup.substr(at, end - at);
    out += tag || piece.size() <= kLongestWord
               ? piece
               : absl::StrReplaceAll(piece, {{"/", "/<wbr>"}, {"::", "::<wbr>"}, {"[", "<wbr>["}});
    at = end;
  }
  return out;
}

}  // namespace

Html Html::WithBreaks() const {
  Html jointed;
  jointed.text_ = WithJoints(text_);
  return jointed;
}

Html Html::JsonElement(const std::string& json) {
  Html element;
  element.text_ = R"(<script type="application/json">)" + json + "</script>";
  return element;
}

std::string Html::Document(std::string_view title) const {
  return fmt::format(
      "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">"
      "<link rel=\"icon\" href=\"data:,\"><title>{} - precision</title>\n"
      "<style>{}</style></head>\n<body>{}</body></html>\n",
      EscapeMarkup(title), kStyleSheet, text_);
}

void HtmlTable::AddCells(const std::vector<Html>& cells) {
  rows_.Add("<tr>");
  for (size_t i = 0; i < cells.size(); ++i) {
    const bool number = headings_.at(i).starts_with('>');
    // On a narrow screen a row is a card, and each cell needs its heading.
    rows_.Add(R"(<td class="{}" data-label="{}">{}</td>)",
              number                   ? "number"
              : IsLong(cells[i].str()) ? "long"
                                       : "",
              headings_[i].substr(number ? 1 : 0), cells[i].WithBreaks());
  }
  rows_.Add("</tr>\n");
}

Html HtmlTable::Finish(std::string_view if_empty) const {
  if (rows_.empty())
    return if_empty.empty() ? Html() : Html(R"(<p class="empty">{}</p>)", if_empty);
  Html head;
  for (const std::string& heading : headings_) {
    head += heading.starts_with('>') ? Html(R"(<th class="number">{}</th>)", heading.substr(1))
                                     : Html("<th>{}</th>", heading);
  }
  return Html(
      R"(<div class="scroll"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>)",
      head, rows_);
}

Html Facts(const std::vector<std::pair<std::string, std::string>>& facts) {
  Html items;
  for (const auto& [name, value] : facts) {
    if (!value.empty()) items.Add("<div><dt>{}</dt><dd>{}</dd></div>", name, value);
  }
  return Html(R"(<dl class="facts">{}</dl>)", items);
}

}  // namespace precision
