// Numbers as np.savetxt, printf and spreadsheets write them.

#include "server/core/formats/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>

#include "server/core/base/escape.h"
#include "server/core/base/text.h"
#include "server/core/base/text_file.h"
#include "server/core/tensor/fed_source.h"
#include "server/core/tensor/rounding.h"

namespace precision {
namespace {

constexpr int64_t kPieceBytes = 64 << 10;
// %f of the largest double takes 316.
constexpr size_t kMaxWordBytes = 400;
constexpr int64_t kLeastLoneLine = 8;

// Hexadecimal is refused, as it is more often a number's bits than its value.
std::optional<double> ParseReal(std::string_view word) {
  double value = 0;
  if (word == "TRUE" || word == "True" || word == "true") return 1;
  if (word == "FALSE" || word == "False" || word == "false") return 0;
  if (word.find_first_of("xX") != std::string_view::npos || !absl::SimpleAtod(Absl(word), &value))
    return std::nullopt;
  return value;
}

// NumPy writes "(1.5-2j)".
std::optional<std::array<double, 2>> ParseComplex(std::string_view word) {
  if (word.starts_with('(') && word.ends_with(')')) word = word.substr(1, word.size() - 2);
  if (!word.ends_with('j')) return std::nullopt;
  for (size_t sign = word.size() - 1; sign-- > 1;) {
    if ((word[sign] != '+' && word[sign] != '-') || absl::ascii_tolower(word[sign - 1]) == 'e')
      continue;
    const auto real = ParseReal(word.substr(0, sign));
    const auto imaginary = ParseReal(word.substr(sign, word.size() - 1 - sign));
    if (real && imaginary) return std::array{*real, *imaginary};
  }
  return std::nullopt;
}

// Whether the commas in the start of a file are decimal marks, as in much of the world: no number
// has a point or two commas, and something shows that they part no fields.
bool HasDecimalCommas(std::string_view head) {
  bool shown = false;
  bool in_comment = false;
  bool quoted = false;
  int commas = 0;  // In this word.
  for (size_t i = 0; i < head.size(); ++i) {
    const char c = head[i];
    in_comment = c == '#' || (in_comment && c != '\n' && c != '\r');
    if (in_comment) continue;
    const auto digit_at = [&](size_t at) {
      return at < head.size() && absl::ascii_isdigit(head[at]);
    };
    if (c == '"') quoted = !quoted;
    if (c == ';' || c == '"' || absl::ascii_isspace(c)) commas = 0;
    if (c == ',' && !quoted && i + 1 < head.size() &&
        (++commas > 1 || !digit_at(i - 1) || !digit_at(i + 1)))
      return false;
    if (c == '.') return false;
    shown = shown || c == ';' || c == '\t' || (c == ',' && digit_at(i + 2) && head[i + 1] == '0');
  }
  return shown;
}

// The words of a file, in constant memory.
class Words {
 public:
  // `head` is the file's first piece.
  Words(SourcePtr file, std::string_view head)
      : file_(std::move(file)),
        encoding_(head),
        decimal_commas_(HasDecimalCommas(DecodeTextFile(head))),
        read_(encoding_.mark_bytes()) {}

  // Empty at the end. It is valid until the next call.
  StatusOr<std::string_view> Next() {
    word_.clear();
    for (;; ++at_) {
      if (at_ == piece_.size()) RETURN_IF_ERROR(Refill());
      if (piece_.empty()) return word_;
      const char c = piece_[at_];
      const bool is_mark = c == ',' && (decimal_commas_ || quoted_);
      if (!in_comment_ &&
          (is_mark || (c != ',' && c != ';' && c != '"' && c != '#' && !absl::ascii_isspace(c)))) {
        if (word_.size() == kMaxWordBytes)
          return Invalid("line {}: \"{}\" is too long for a number", line_, Abbreviate(word_, 20));
        word_ += is_mark ? '.' : c;
        field_open_ = true;
      } else if (!word_.empty()) {
        return word_;
      } else {
        RETURN_IF_ERROR(Pass(c));
      }
    }
  }

  int64_t line() const { return line_; }

 private:
  Status Refill() {
    ASSIGN_OR_RETURN(const std::string bytes,
                     file_->Fetch(read_, std::min(kPieceBytes, file_->size() - read_)));
    // A character that two pieces share is lost, but it could only be part of a remark.
    piece_ = encoding_.Decode(bytes);
    // Excel's hint at the separator.
    if (read_ == encoding_.mark_bytes() && piece_.starts_with("sep=")) piece_[0] = '#';
    read_ += std::ssize(bytes);
    at_ = 0;
    return OkStatus();
  }

  Status Pass(char c) {
    if (c == '\n' || c == '\r') {
      line_ += c == '\n' && previous_ == '\r' && !field_open_ ? 0 : 1;
      in_comment_ = field_open_ = quoted_ = false;
    } else if (c == '#') {
      in_comment_ = true;
    } else if (c == '"' && !in_comment_) {
      quoted_ = !quoted_;
    } else if ((c == ',' || c == ';') && !in_comment_ && !std::exchange(field_open_, false)) {
      return Invalid("line {}: a field is empty", line_);
    }
    previous_ = c;
    return OkStatus();
  }

  SourcePtr file_;
  TextEncoding encoding_;
  bool decimal_commas_;
  bool quoted_ = false;
  int64_t read_;
  std::string piece_;
  size_t at_ = 0;
  std::string word_;
  int64_t line_ = 1;
  char previous_ = 0;
  bool in_comment_ = false;
  bool field_open_ = false;  // Whether a word has come since the last comma or line break.
};

// Rounds the words to a dtype, as far as they are awaited.
class Encoder {
 public:
  Encoder(Words words, const Dtype& dtype)
      : words_(std::move(words)), dtype_(dtype), rounding_(dtype) {}

  Status Pump(FedSource& out) {
    std::string bytes(std::min(4 * kPieceBytes, out.size() - out.received()), '\0');
    for (size_t at = 0; at < bytes.size(); at += dtype_.bytes()) {
      ASSIGN_OR_RETURN(const std::string_view word, words_.Next());
      if (const Status status = Encode(word, reinterpret_cast<uint8_t*>(&bytes[at]));
          !status.ok()) {
        return Within(fmt::format("text: line {}", words_.line()), status);
      }
    }
    return out.Feed(std::move(bytes));
  }

 private:
  // A double cannot hold every 64-bit integer.
  template <typename Integer>
  static bool EncodeExactly(std::string_view word, uint8_t* out) {
    Integer value = 0;
    const bool parsed = absl::SimpleAtoi(Absl(word), &value);
    std::memcpy(out, &value, sizeof value);
    return parsed;
  }

  Status Encode(std::string_view word, uint8_t* out) const {
    using kernels::Encoding;
    if (dtype_.encoding == Encoding::kInt64 && EncodeExactly<int64_t>(word, out)) return OkStatus();
    if (dtype_.encoding == Encoding::kUint64 && EncodeExactly<uint64_t>(word, out))
      return OkStatus();
    if (const std::optional<double> value = ParseReal(word)) return rounding_.Encode(*value, out);
    const auto parts = ParseComplex(word);
    if (!parts) return absl::AbortedError("the file changed while it was read");
    if (!dtype_.is_complex()) return Invalid("{} cannot hold {}", dtype_.name, word);
    RETURN_IF_ERROR(rounding_.Encode((*parts)[0], out));
    return rounding_.Encode((*parts)[1], out + dtype_.bytes() / 2);
  }

  Words words_;
  const Dtype& dtype_;
  const Rounding rounding_;
};

// Rows and columns if the lines are alike, and else the count of the words.
StatusOr<Dims> Measure(Words words) {
  int64_t count = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  bool alike = true;
  for (int64_t line = 0;; ++count) {
    ASSIGN_OR_RETURN(const std::string_view word, words.Next());
    if (!word.empty() && !ParseReal(word) && !ParseComplex(word)) {
      return Invalid("line {}: \"{}\" is not a number; a remark or a header must start with #",
                     words.line(), Printable(Abbreviate(word, 40)));
    }
    if (word.empty() || words.line() != line) {
      if (rows == 1) columns = count;
      alike = alike && count == rows * columns;
      if (word.empty()) break;
      line = words.line();
      ++rows;
    }
  }
  if (count == 0) return Invalid("it holds no number");
  return alike && rows > 1 && columns > 1 ? Dims{rows, columns} : Dims{count};
}

StatusOr<Entries> List(const SourcePtr& file, Spool& spool) {
  StatusOr<Entries> entries = OnlyEntry(ReadNumbers(file, spool));
  if (entries.status().code() != StatusCode::kInvalidArgument) return entries;
  return Invalid("{}. If the file is raw data that looks like text, say so (--format raw)",
                 Message(entries.status()));
}

}  // namespace

std::optional<std::string> HeadOfText(ByteSource& file) {
  const auto has_controls = [](std::string_view bytes) {
    return std::ranges::any_of(
        bytes, [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); });
  };
  // Raw data nearly always shows itself in its first bytes.
  const std::string start = file.Fetch(0, std::min<int64_t>(256, file.size())).value_or("");
  if (has_controls(DecodeTextFile(start))) return std::nullopt;
  std::string text = DecodeTextFile(file.Fetch(0, std::min(kPieceBytes, file.size())).value_or(""));
  // A remark may be in an old encoding, so a few bytes need not be valid.
  const size_t valid = absl::StrReplaceAll(text, {{Absl(kReplacement), ""}}).size();
  const size_t invalid = (text.size() - valid) / kReplacement.size();
  const auto has = [&](std::string_view any) {
    return text.find_first_of(any) != std::string::npos;
  };
  if (has_controls(text) || 7 * invalid > valid ||
      !(has("\r\n") || (file.size() >= kLeastLoneLine && has("0123456789") && has(" \t,;."))))
    return std::nullopt;
  return text;
}

StatusOr<StoredTensor> ReadNumbers(SourcePtr file, Spool& spool) {
  ASSIGN_OR_RETURN(const std::string head, file->Fetch(0, std::min(file->size(), kPieceBytes)));
  const Words words(std::move(file), head);
  ASSIGN_OR_RETURN(const Dims lines, Measure(words));
  const auto encode = [words, count = ElementCount(lines), &spool](const Dtype& dtype) {
    return std::make_shared<FedSource>(count * dtype.bytes(), spool,
                                       [encoder = std::make_shared<Encoder>(words, dtype)](
                                           FedSource& out) { return encoder->Pump(out); });
  };
  return StoredTensor{.layout = {.packed = false}, .encode = encode, .lines = lines};
}

Wordiness WordinessOf(std::string_view text) {
  Wordiness counts;
  for (const absl::string_view part :
       absl::StrSplit(Absl(text), absl::ByAnyChar(" \t\r\n,;:=[]()\""))) {
    const std::string_view word(part.data(), part.size());
    (ParseReal(word) || ParseComplex(word) ? counts.in_numbers : counts.in_words) +=
        std::ssize(word);
  }
  return counts;
}

Format TextFormat() {
  return {"text",
          "Numbers parted by white space, commas or semicolons, as np.savetxt and spreadsheets "
          "write them.",
          [](const Probe& probe) { return HeadOfText(probe.file).has_value(); }, List};
}

}  // namespace precision
