// Markup in which users' text can only ever be text.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "server/core/base/escape.h"

namespace precision {

class Html {
 public:
  // Only a string literal converts to this.
  struct Markup {
    consteval Markup(const char* literal) : text(literal) {}  // NOLINT(google-explicit-constructor)
    std::string_view text;
  };

  Html() = default;
  // Fills each {} in `markup`. An argument is escaped unless it is Html or a number.
  template <typename... Args>
  explicit Html(Markup markup, const Args&... args)
      : text_(fmt::format(fmt::runtime(markup.text), Safe(args)...)) {}

  static Html Text(std::string_view text) { return Html("{}", text); }
  // A script element that holds data. The strings in `json` must come from JsonString.
  static Html JsonElement(const std::string& json);

  template <typename... Args>
  Html& Add(Markup markup, const Args&... args) {
    return *this += Html(markup, args...);
  }
  Html& operator+=(const Html& more) {
    text_ += more.text_;
    return *this;
  }

  // The same, with places to break its longest words at.
  Html WithBreaks() const;

  // A whole page, with the style sheet inside it and its right-to-left names isolated.
  std::string Document(std::string_view title) const;
  const std::string& str() const { return text_; }
  bool empty() const { return text_.empty(); }

 private:
  template <typename T>
  static auto Safe(const T& value) {
    if constexpr (std::is_same_v<T, Html>) {
      return std::string_view(value.text_);
    } else if constexpr (std::is_arithmetic_v<T>) {
      return value;
    } else {
      return EscapeMarkup(value);
    }
  }

  std::string text_;
};

class HtmlTable {
 public:
  // A heading that starts with '>' heads a column of numbers, which is aligned right.
  explicit HtmlTable(const std::vector<std::string>& headings);

  // Each cell is text or Html.
  template <typename... Cells>
  void AddRow(const Cells&... cells) {
    AddCells({Html("{}", cells)...});
  }
  void AddCells(const std::vector<Html>& cells);

  // `if_empty` stands in for a table with no rows.
  Html Finish(std::string_view if_empty = "") const;

 private:
  struct Column {
    std::string heading;
    bool numbers;
    int width;     // Of its longest text, in characters.
    bool is_long;  // Its text wraps, as far as it must for the table to fit.
  };

  Html Head() const;

  std::vector<Column> columns_;
  Html rows_;
};

// Labelled values in a row; empty ones are left out.
Html Facts(const std::vector<std::pair<std::string, std::string>>& facts);

}  // namespace precision
