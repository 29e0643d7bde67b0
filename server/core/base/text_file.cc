#include "server/core/base/text_file.h"

#include <unicode/ucnv.h>
#include <unicode/unistr.h>

namespace precision {

TextEncoding::TextEncoding(std::string_view start) {
  UErrorCode error = U_ZERO_ERROR;
  name_ = ucnv_detectUnicodeSignature(start.data(), static_cast<int32_t>(start.size()),
                                      &mark_bytes_, &error);
}

std::string TextEncoding::Decode(std::string_view bytes) const {
  std::string text;
  icu::UnicodeString(bytes.data(), static_cast<int32_t>(bytes.size()),
                     name_ != nullptr ? name_ : "UTF-8")
      .toUTF8String(text);
  return text;
}

}  // namespace precision
