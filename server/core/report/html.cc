#include "server/core/report/html.h"

#include <utility>

#include "server/core/base/escape.h"

namespace precision {

extern const std::string_view kStyleSheet;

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
    // On a narrow screen a row is a card, and each figure needs its heading.
    rows_ += headings_.at(i).starts_with('>')
                 ? Html(R"(<td class="number" data-label="{}">{}</td>)", headings_[i].substr(1),
                        cells[i])
                 : Html("<td>{}</td>", cells[i]);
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
