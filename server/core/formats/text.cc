// Numbers as np.savetxt, printf and spreadsheets write them.

#include "server/core/formats/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>

#include "server/core/base/escape.h"
#include "server/core/base/text.h"
#include "server/core/base/text_file.h"
#include "server/core/formats/text_words.h"
#include "server/core/tensor/fed_source.h"
#include "server/core/tensor/rounding.h"

namespace precision {
namespace {

constexpr int64_t kLeastLoneLine = 8;

// Microsoft's C library prints 1.#INF, -1.#IND and 1.#QNAN, and pads them as it would digits.
std::optional<double> ParseMicrosoft(std::string_view word) {
  const double sign = word.starts_with('-') ? -1 : 1;
  if (word.starts_with('-') || word.starts_with('+')) word.remove_prefix(1);
  for (const std::string_view name : {"1.#INF", "1.#IND", "1.#QNAN", "1.#SNAN"}) {
    if (word.starts_with(name) && word.find_first_not_of("0eE+", name.size()) == std::string::npos)
      return std::copysign(name == "1.#INF" ? INFINITY : NAN, sign);
  }
  return std::nullopt;
}

// Hexadecimal is refused, as it is more often a number's bits than its value.
std::optional<double> ParseReal(std::string_view word) {
  double value = 0;
  if (word == "TRUE" || word == "True" || word == "true") return 1;
  if (word == "FALSE" || word == "False" || word == "false") return 0;
  if (word.find_first_of("xX") != std::string_view::npos || !absl::SimpleAtod(Absl(word), &value))
    return ParseMicrosoft(word);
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

// Rounds the words to a dtype, as far as they are awaited.
class Encoder {
 public:
  Encoder(Words words, const Dtype& dtype)
      : words_(std::move(words)), dtype_(dtype), rounding_(dtype) {}

  Status Pump(FedSource& out) {
    std::string bytes(std::min(4 * kTextPieceBytes, out.size() - out.received()), '\0');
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

std::string_view Advice(std::string_view word, bool in_first_row) {
  if (word.starts_with('#'))
    return "it looks like a spreadsheet's error. If it starts a remark, put a space after the #";
  return in_first_row ? "if the line is a title or a header, delete it or start it with \"# \""
                      : "a remark must start with \"# \"";
}

// Rows and columns if the lines are alike, and else the count of the words.
StatusOr<Dims> Measure(Words words) {
  int64_t count = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  bool alike = true;
  for (int64_t line = 0;; ++count) {
    ASSIGN_OR_RETURN(const std::string_view word, words.Next());
    if (!word.empty() && !ParseReal(word) && !ParseComplex(word)) {
      return Invalid("line {}: \"{}\" is not a number; {}", words.line(),
                     Printable(Abbreviate(word, 40)),
                     Advice(word, rows == 0 || (rows == 1 && words.line() == line)));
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
  std::string text =
      DecodeTextFile(file.Fetch(0, std::min(kTextPieceBytes, file.size())).value_or(""));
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
  ASSIGN_OR_RETURN(const std::string head, file->Fetch(0, std::min(file->size(), kTextPieceBytes)));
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
