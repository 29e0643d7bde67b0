// The bytes of a text file as UTF-8.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace precision {

// What a file's byte-order mark names, such as the UTF-16 of Windows, and else UTF-8.
class TextEncoding {
 public:
  // `start` has at least the file's first five bytes, or all of it.
  explicit TextEncoding(std::string_view start);

  int32_t mark_bytes() const { return mark_bytes_; }
  // `bytes` come after the mark, and are under 2 GiB. What is no character becomes U+FFFD.
  std::string Decode(std::string_view bytes) const;

 private:
  int32_t mark_bytes_ = 0;
  const char* name_;
};

inline std::string DecodeTextFile(std::string_view bytes) {
  const TextEncoding encoding(bytes);
  return encoding.Decode(bytes.substr(encoding.mark_bytes()));
}

}  // namespace precision
