#include "server/core/formats/text_words.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "server/core/base/escape.h"
#include "server/core/base/text.h"

namespace precision {
namespace {

// %f of the largest double takes 316.
constexpr size_t kMaxWordBytes = 400;

bool Has(std::string_view text, char c) { return text.find(c) != std::string_view::npos; }
bool IsSeparator(char c) { return c == ',' || c == ';'; }
bool IsLineEnd(char c) { return c == '\n' || c == '\r'; }

// As "1.234,5" is: points part the thousands before a decimal comma.
bool IsGrouped(std::string_view word) {
  if (word.starts_with('-') || word.starts_with('+')) word.remove_prefix(1);
  if (std::ranges::count(word, ',') != 1 || word.rfind('.') > word.find(',')) return false;
  const std::vector<std::string_view> groups = Split(word.substr(0, word.find(',')), '.');
  return !groups[0].empty() && groups[0].size() <= 3 && groups[0][0] != '0' &&
         std::all_of(groups.begin() + 1, groups.end(), [](auto one) { return one.size() == 3; });
}

// Whether the commas in the start of a file are decimal marks, as in much of the world: no number
// has a decimal point or two commas, and something shows that they part no fields.
bool HasDecimalCommas(std::string_view head) {
  bool shown = false;
  bool in_remark = false;
  bool quoted = false;
  size_t start = 0;  // Of this word.
  int commas = 0;    // In it.
  const auto digit_at = [&](size_t at) {
    return at < head.size() && absl::ascii_isdigit(head[at]);
  };
  for (size_t i = 0; i < head.size(); ++i) {
    const char c = head[i];
    if (c == ';' || c == '"' || c == '#' || absl::ascii_isspace(c)) {
      const std::string_view word = head.substr(start, i - start);
      if (!in_remark && Has(word, '.') && !IsGrouped(word)) return false;
      start = i + 1;
      commas = 0;
    }
    in_remark = c == '#' || (in_remark && !IsLineEnd(c));
    if (in_remark) continue;
    if (c == '"') quoted = !quoted;
    if (c == ',' && !quoted && i + 1 < head.size() &&
        (++commas > 1 || !digit_at(i - 1) || !digit_at(i + 1)))
      return false;
    shown = shown || c == ';' || c == '\t' || (c == ',' && digit_at(i + 2) && head[i + 1] == '0');
  }
  return shown;
}

// Such as #NUM!, #NAME? and #N/A, which spreadsheets write in their users' languages.
bool IsErrorCell(std::string_view word) {
  if (word.size() > 2 && (word.ends_with('!') || word.ends_with('?'))) return true;
  const auto is_letter = [](char c) { return absl::ascii_isupper(c) || !absl::ascii_isascii(c); };
  return Lowercase(word) == "#n/a" ||
         (word.size() > 2 && is_letter(word[1]) && std::ranges::none_of(word, absl::ascii_islower));
}

Status EmptyCell(int64_t line) { return Invalid("line {}: a field is empty", line); }

}  // namespace

Words::Words(SourcePtr file, std::string_view head)
    : file_(std::move(file)),
      encoding_(head),
      // A piece may end inside a number.
      decimal_commas_(
          HasDecimalCommas(DecodeTextFile(head) + (head.size() < kTextPieceBytes ? "\n" : ""))),
      read_(encoding_.mark_bytes()) {}

StatusOr<std::string_view> Words::Next() {
  word_.clear();
  for (;; ++at_) {
    if (at_ == piece_.size()) RETURN_IF_ERROR(Refill());
    const char c = piece_.empty() ? '\n' : piece_[at_];
    const bool continues = !in_remark_ && Continues(c);
    if (continues && word_.size() < kMaxWordBytes) {
      word_ += c;
      continue;
    }
    if (word_.starts_with('#') && StartsRemark(c)) {
      in_remark_ = true;
      word_.clear();
    } else if (continues) {
      return Invalid("line {}: \"{}\" is too long for a number", line_, Abbreviate(word_, 20));
    } else if (!word_.empty()) {
      RETURN_IF_ERROR(TakeWord());
      return word_;
    }
    RETURN_IF_ERROR(Pass(c));
    if (piece_.empty()) return word_;
  }
}

Status Words::Refill() {
  ASSIGN_OR_RETURN(const std::string bytes,
                   file_->Fetch(read_, std::min(kTextPieceBytes, file_->size() - read_)));
  // A character that two pieces share is lost, but it could only be part of a remark.
  piece_ = encoding_.Decode(bytes);
  // Excel's hint at the separator.
  if (read_ == encoding_.mark_bytes() && piece_.starts_with("sep=")) in_remark_ = true;
  read_ += std::ssize(bytes);
  at_ = 0;
  return OkStatus();
}

bool Words::Continues(char c) const {
  if (c == ',') return decimal_commas_ || quoted_;
  // Microsoft's C library prints a NaN as 1.#QNAN.
  if (c == '#')
    return word_.empty() || word_[0] == '#' || word_.back() == '.' || word_.back() == ',';
  return c != ';' && c != '"' && !absl::ascii_isspace(c);
}

// Whether the word, which starts with #, is the start of a remark and not a cell.
bool Words::StartsRemark(char next) const {
  if (IsErrorCell(std::string_view(word_).substr(0, word_.find(',')))) return false;
  const bool in_field = !gap_.empty() && (IsSeparator(previous_) || quoted_) && cells_.words > 0;
  // A column that is too narrow shows as ###.
  const bool only_marks = word_.find_first_not_of('#') == std::string::npos;
  if (only_marks && word_.size() > 2 && (IsSeparator(next) || next == '\t')) return false;
  return !in_field || (word_.size() == 1 && next == ' ');
}

Status Words::Pass(char c) {
  if (IsLineEnd(c)) {
    RETURN_IF_ERROR(EndLine());
    line_ += c == '\n' && previous_ == '\r' ? 0 : 1;
  } else if (!in_remark_) {
    if (c == '"') quoted_ = !quoted_;
    if (IsSeparator(c)) {
      if (empty_line_ == 0 && (cells_.words == 0 || std::ranges::any_of(gap_, IsSeparator)))
        empty_line_ = line_;
      ++cells_.separators;
    }
    if (!Has(gap_, c)) gap_ += c;
  }
  previous_ = c;
  return OkStatus();
}

Status Words::EndLine() {
  in_remark_ = quoted_ = false;
  gap_.clear();
  Cells cells = std::exchange(cells_, {});
  cells.line = line_;
  // Spreadsheets leave empty rows above and below the numbers, and empty columns after them.
  if (empty_line_ == line_ && (cells.words > 0 || cells_above_.words == 0)) empty_line_ = 0;
  if (cells.words == 0) return OkStatus();
  const Cells above = std::exchange(cells_above_, cells);
  if (cells.separators == 0 || cells.separators != above.separators || cells.words == above.words)
    return OkStatus();
  const Cells& fewer = cells.words < above.words ? cells : above;
  return fewer.words <= fewer.separators ? EmptyCell(fewer.line) : OkStatus();
}

Status Words::TakeWord() {
  if (empty_line_ != 0) return EmptyCell(empty_line_);
  RETURN_IF_ERROR(NoteMarks());
  if (Has(word_, ',') && word_[0] != '#') {
    if (IsGrouped(word_)) std::erase(word_, '.');
    std::ranges::replace(word_, ',', '.');
  }
  ++cells_.words;
  gap_.clear();
  previous_ = 0;
  return OkStatus();
}

Status Words::NoteMarks() {
  const bool has_point = Has(word_, '.');
  const bool has_comma = Has(word_, ',');
  const bool after_point = std::exchange(had_point_, has_point);
  // What is no number has an error of its own.
  if (!absl::ascii_isdigit(word_.back()) || Has(word_, '#')) return OkStatus();
  const bool bare_comma = cells_.words > 0 && gap_ == "," && absl::ascii_isdigit(word_[0]);
  if (doubtful_line_ == 0 && (has_comma || (bare_comma && !(has_point && after_point))))
    doubtful_line_ = line_;
  if (cells_.words > 0) {
    const char kind = Has(gap_, ';') ? ';' : Has(gap_, ',') ? ',' : Has(gap_, '\t') ? '\t' : ' ';
    if (!Has(separators_, kind)) separators_ += kind;
  }
  has_decimal_comma_ = has_decimal_comma_ || has_comma;
  has_decimal_point_ = has_decimal_point_ || (has_point && !(has_comma && IsGrouped(word_)));
  if (doubtful_line_ == 0 ||
      (separators_.size() < 2 && !(has_decimal_comma_ && has_decimal_point_)))
    return OkStatus();
  return Invalid(
      "line {}: a comma may mark decimals, part thousands or part two numbers, and line {} leaves "
      "it unclear which. Save the numbers with decimal points, no grouping and one separator",
      doubtful_line_, line_);
}

}  // namespace precision
