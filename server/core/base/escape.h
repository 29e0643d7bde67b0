// Making text that users supplied safe to show.
#pragma once

#include <string>
#include <string_view>

namespace precision {

// U+FFFD, which stands for bytes that are no character.
inline constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

// Replaces each byte that is not part of a valid UTF-8 sequence with U+FFFD. One such byte in a
// string field would make a whole protobuf message unreadable.
std::string ValidUtf8(std::string_view text);

// ValidUtf8, with control characters written as escapes such as \n and \x1b: one harmless line
// for a terminal or a log.
std::string Printable(std::string_view text);

// Printable, then escaped for HTML and XML text and attributes. Line breaks are kept.
std::string EscapeMarkup(std::string_view text);

// A JSON string literal that is also safe inside an HTML script element.
std::string JsonString(std::string_view text);

// ValidUtf8 of at most `max_bytes` of `text`, followed by "..." if any was cut.
std::string Abbreviate(std::string_view text, size_t max_bytes);

// Quoted for a POSIX shell, if it needs to be.
std::string ShellWord(const std::string& word);

}  // namespace precision
