// What the formats that hold numbers as text share, and how text is told from raw data.
#pragma once

#include <optional>
#include <string>

#include "server/core/formats/format.h"

namespace precision {

// The first 64 KiB as UTF-8, if they are text: they have no control character but white space, and
// are nearly all valid Unicode; and they have a line break, or else 8 bytes with a digit and a
// point or a separator.
std::optional<std::string> HeadOfText(ByteSource& file);

// The numbers of a file, parted by white space, commas or semicolons. It has no shape, but `lines`.
StatusOr<StoredTensor> ReadNumbers(SourcePtr file, Spool& spool);

// How many bytes of some text lie in words, and how many in numbers.
struct Wordiness {
  int64_t in_words = 0;
  int64_t in_numbers = 0;
};
Wordiness WordinessOf(std::string_view text);

}  // namespace precision
