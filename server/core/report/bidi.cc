#include "server/core/report/bidi.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>

namespace precision {
namespace {

// The controls count too, so that one which a name leaves open ends with its phrase.
bool TurnsText(UChar32 character) {
  const UCharDirection direction = u_charDirection(character);
  return direction == U_RIGHT_TO_LEFT || direction == U_RIGHT_TO_LEFT_ARABIC ||
         direction == U_ARABIC_NUMBER || u_hasBinaryProperty(character, UCHAR_BIDI_CONTROL) != 0;
}

// A digit or an accent belongs to the word that it follows.
bool EndsWord(UChar32 character) {
  const UCharDirection direction = u_charDirection(character);
  return direction == U_EUROPEAN_NUMBER || direction == U_DIR_NON_SPACING_MARK;
}

// What may stand between the words of one name. Names are parted by a slash, a comma or a colon.
bool JoinsWords(UChar32 character) {
  const UCharDirection direction = u_charDirection(character);
  return character == ' ' || character == '-' || character == '_' || character == '.' ||
         direction == U_EUROPEAN_NUMBER || direction == U_BOUNDARY_NEUTRAL;
}

void AppendIsolated(std::string_view text, std::string_view open, std::string_view close,
                    std::string& out) {
  size_t copied = 0;
  size_t phrase_end = 0;  // Beyond `copied` while a phrase is open.
  bool spaced = false;    // Since `phrase_end`.
  const auto copy_to = [&](size_t end, std::string_view mark) {
    out.append(text.substr(copied, end - copied)).append(mark);
    copied = end;
  };
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    UChar32 character = 0;
    U8_NEXT_UNSAFE(text, at, character);
    const bool in_phrase = phrase_end > copied;
    if (TurnsText(character) || (in_phrase && !spaced && EndsWord(character))) {
      spaced = false;
      if (!in_phrase) copy_to(start, open);
      phrase_end = at;
    } else if (in_phrase && !JoinsWords(character)) {
      copy_to(phrase_end, close);
    }
    spaced = spaced || character == ' ';
  }
  if (phrase_end > copied) copy_to(phrase_end, close);
  copy_to(text.size(), "");
}

}  // namespace

std::string WithPhrasesIsolated(std::string_view markup) {
  std::string out;
  out.reserve(markup.size());
  while (!markup.empty()) {
    const size_t tag_size = markup.starts_with('<') ? markup.find('>') + 1 : 0;
    const std::string_view tag = markup.substr(0, tag_size);
    const std::string_view text = markup.substr(tag_size, markup.find('<', tag_size) - tag_size);
    out += tag;
    if (tag.starts_with("<script") ||
        std::ranges::all_of(text, [](char c) { return U8_IS_SINGLE(c); })) {
      out += text;
    } else if (tag == "<title>") {
      // A title can hold no element. Elsewhere these characters would be copied with a command.
      AppendIsolated(text, "&#x2068;", "&#x2069;", out);
    } else {
      AppendIsolated(text, "<bdi>", "</bdi>", out);
    }
    markup.remove_prefix(tag.size() + text.size());
  }
  return out;
}

}  // namespace precision
