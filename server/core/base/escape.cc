#include "server/core/base/escape.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

namespace precision {
namespace {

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

std::string Abbreviate(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return ValidUtf8(text);
  while (max_bytes > 0 && (text[max_bytes] & 0xC0) == 0x80) --max_bytes;
  return ValidUtf8(text.substr(0, max_bytes)) + "...";
}

std::string ShellWord(const std::string& word) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_-+=.,/:").find(c) != std::string_view::npos;
  };
  return !word.empty() && std::ranges::all_of(word, plain)
             ? word
             : "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
}

}  // namespace precision
