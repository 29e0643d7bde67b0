#include "server/base/text.h"

#include <fmt/core.h>
#include <iconv.h>

#include <charconv>
#include <cmath>
#include <random>

namespace precision {
namespace {

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

// The length of the UTF-8 sequence at the start of `text`, or 0 if it is malformed.
size_t SequenceLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (text.size() < length) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<uint8_t>(text[i]);
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3F);
  }
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return overlong || surrogate || code > 0x10FFFF ? 0 : length;
}

// Calls `append(character, out)` for each character, U+FFFD standing for a malformed byte.
template <typename Append>
std::string MapCharacters(std::string_view text, Append append) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const size_t length = SequenceLength(text);
    append(length == 0 ? kReplacement : text.substr(0, length), out);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return out;
}

// The last byte of a control character is its code point.
bool IsControl(std::string_view character) {
  const auto last = static_cast<uint8_t>(character.back());
  return character.size() == 1 ? last < 0x20 || last == 0x7F
                               : character[0] == '\xC2' && last < 0xA0;
}

void AppendPrintable(std::string_view character, std::string& out) {
  if (character == "\n") {
    out += "\\n";
  } else if (IsControl(character)) {
    out += fmt::format("\\x{:02x}", static_cast<uint8_t>(character.back()));
  } else if (character == "\xEF\xBF\xBE" || character == "\xEF\xBF\xBF") {
    out += kReplacement;  // XML forbids these two.
  } else {
    out += character;
  }
}

}  // namespace

std::string ValidUtf8(std::string_view text) {
  return MapCharacters(text, [](std::string_view c, std::string& out) { out += c; });
}

std::string Printable(std::string_view text) { return MapCharacters(text, AppendPrintable); }

std::string EscapeMarkup(std::string_view text) {
  return MapCharacters(text, [](std::string_view character, std::string& out) {
    if (character == "\n") {
      out += character;
    } else if (std::string_view("&<>\"'").find(character[0]) != std::string_view::npos) {
      out += fmt::format("&#{};", static_cast<int>(character[0]));
    } else {
      AppendPrintable(character, out);
    }
  });
}

std::string JsonString(std::string_view text) {
  const auto append = [](std::string_view character, std::string& out) {
    if (character == "\"" || character == "\\") out += '\\';
    if (IsControl(character) || character == "<") {
      out += fmt::format("\\u{:04x}", static_cast<uint8_t>(character.back()));
    } else {
      out += character;
    }
  };
  return '"' + MapCharacters(text, append) + '"';
}

std::string DecodeTextFile(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    std::string from(bytes);
    std::string to(2 * from.size(), '\0');
    char* in = from.data();
    char* out = to.data();
    size_t in_left = from.size();
    size_t out_left = to.size();
    if (reinterpret_cast<intptr_t>(converter) != -1) {
      iconv(converter, &in, &in_left, &out, &out_left);
      iconv_close(converter);
    }
    // What cannot be converted goes to the parser as it is, to be refused there.
    if (in_left == 0) return to.substr(0, to.size() - out_left);
  }
  return std::string(bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0));
}

std::string Abbreviate(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return ValidUtf8(text);
  while (max_bytes > 0 && (text[max_bytes] & 0xC0) == 0x80) --max_bytes;
  return ValidUtf8(text.substr(0, max_bytes)) + "...";
}

std::string Lowercase(std::string_view text) {
  std::string out(text);
  for (char& c : out) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return out;
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string out;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) out += separator;
    out += parts[i];
  }
  return out;
}

std::optional<int64_t> ParseInteger(std::string_view text) {
  text = Trim(text);
  int64_t value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

std::optional<double> ParseNumber(std::string_view text) {
  const std::string word = Lowercase(Trim(text));
  if (word == "true" || word == "false") return word == "true" ? 1 : 0;
  const auto decimal = [](std::string_view digits) -> std::optional<double> {
    if (digits.starts_with('+')) digits.remove_prefix(1);
    double value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
    return value;
  };
  const size_t mark = std::min(word.find('^'), word.find("**"));
  if (mark == std::string::npos) return decimal(word);
  const std::optional<double> base = decimal(word.substr(0, mark));
  const std::optional<double> power = decimal(word.substr(mark + (word[mark] == '^' ? 1 : 2)));
  if (!base || !power) return std::nullopt;
  return std::copysign(std::pow(std::abs(*base), *power), *base);
}

std::string Brief(double value) {
  if (std::abs(value) < 1e15 && value == std::rint(value)) return fmt::format("{:.0f}", value);
  return fmt::format("{:.4g}", value);
}

std::string RandomId() {
  thread_local std::mt19937_64 generator = [] {
    std::random_device device;
    std::seed_seq seed{device(), device(), device(), device()};
    return std::mt19937_64(seed);
  }();
  const uint64_t high = generator();
  return fmt::format("{:016x}{:016x}", high, generator());
}

}  // namespace precision
