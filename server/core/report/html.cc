#include "server/core/report/html.h"

#include <absl/strings/str_replace.h>

#include <algorithm>

#include "server/core/report/bidi.h"

namespace precision {

extern const std::string_view kStyleSheet;

namespace {

// A cell of more characters may have its words split, if they cannot fit otherwise.
constexpr int kLongestUnsplit = 16;

int CharactersShown(std::string_view markup) {
  int shown = 0;
  bool in_tag = false;
  for (const char c : markup) {
    in_tag = in_tag || c == '<';
    shown += in_tag || (c & 0xC0) == 0x80 ? 0 : 1;
    in_tag = in_tag && c != '>';
  }
  return shown;
}

using Joints = std::initializer_list<std::pair<absl::string_view, absl::string_view>>;

// Lets a line break at the joints of a word that may not fit one, such as a test's id.
std::string WithJoints(const std::string& markup, Joints joints) {
  constexpr size_t kLongestWord = 25;
  std::string out;
  for (size_t at = 0; at < markup.size();) {
    const bool tag = markup[at] == '<';
    const size_t end =
        std::min(markup.find_first_of(tag ? ">" : " <", at + 1), markup.size()) + (tag ? 1 : 0);
    const std::string piece = markup.substr(at, end - at);
    out += tag || piece.size() <= kLongestWord ? piece : absl::StrReplaceAll(piece, joints);
    at = end;
  }
  return out;
}

}  // namespace

Html Html::WithBreaks() const {
  Html jointed;
  jointed.text_ = WithJoints(
      WithJoints(text_, {{"/", "/<wbr>"}, {"::", "::<wbr>"}, {"[", "<wbr>["}}), {{"_", "_<wbr>"}});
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
      "<link rel=\"icon\" href=\"data:,\">{}\n"
      "<style>{}</style></head>\n<body>{}</body></html>\n",
      WithPhrasesIsolated(Html("<title>{} - precision</title>", title).text_), kStyleSheet,
      WithPhrasesIsolated(text_));
}

HtmlTable::HtmlTable(const std::vector<std::string>& headings) {
  for (const std::string& heading : headings) {
    const bool numbers = heading.starts_with('>');
    const std::string name = heading.substr(numbers ? 1 : 0);
    const int width = CharactersShown(EscapeMarkup(name));
    // A table may have a dozen columns of numbers, with a device's name over each.
    columns_.push_back({name, numbers, width, width > kLongestUnsplit / (numbers ? 2 : 1)});
  }
}

void HtmlTable::AddCells(const std::vector<Html>& cells) {
  rows_.Add("<tr>");
  for (size_t i = 0; i < cells.size(); ++i) {
    Column& column = columns_.at(i);
    const int width = CharactersShown(cells[i].str());
    const bool is_long =
        width > kLongestUnsplit && !column.numbers && !cells[i].str().starts_with("<time");
    column.width = std::max(column.width, width);
    column.is_long = column.is_long || is_long;
    // On a narrow screen a row is a card, and each cell needs its heading.
    rows_.Add(R"(<td class="{}" data-label="{}">{}</td>)",
              column.numbers ? "number"
              : is_long      ? "long"
                             : "",
              column.heading, cells[i].WithBreaks());
  }
  rows_.Add("</tr>\n");
}

// A browser shares out the width by the length of the text, so one huge name would leave the other
// long columns a letter each. They get a least width, but only out of what the short columns leave.
Html HtmlTable::Head() const {
  const auto pixels = [](int characters) {
    constexpr int kEnoughCharacters = 26;
    return 9 * std::min(characters, kEnoughCharacters) + 14;
  };
  const auto share = [](const Column& column) { return column.numbers ? 1 : 2; };
  int taken = 0;
  int shares = 0;
  for (const Column& column : columns_) {
    taken += column.is_long ? 0 : pixels(column.width);
    shares += column.is_long ? share(column) : 0;
  }
  Html head;
  for (const Column& column : columns_) {
    const char* const kind = column.numbers ? "number" : "";
    head +=
        column.is_long
            ? Html(
                  R"html(<th class="long {}" style="min-width:min({}px,(100cqw - {}px)*{}/{})">{}</th>)html",
                  kind, pixels(column.width), taken, share(column), shares, column.heading)
            : Html(R"(<th class="{}">{}</th>)", kind, column.heading);
  }
  return head;
}

Html HtmlTable::Finish(std::string_view if_empty) const {
  if (rows_.empty())
    return if_empty.empty() ? Html() : Html(R"(<p class="empty">{}</p>)", if_empty);
  return Html(
      R"(<div class="scroll"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>)",
      Head(), rows_);
}

Html Facts(const std::vector<std::pair<std::string, std::string>>& facts) {
  Html items;
  for (const auto& [name, value] : facts) {
    if (!value.empty()) items.Add("<div><dt>{}</dt><dd>{}</dd></div>", name, value);
  }
  return Html(R"(<dl class="facts">{}</dl>)", items);
}

}  // namespace precision
