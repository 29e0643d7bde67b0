// The strings of a JSON document, as Python writes it, without a tree of it in memory.

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "server/core/tensor/byte_source.h"
#include "server/core/tensor/spool.h"

namespace precision {

struct JsonText {
  std::span<const std::string> path;  // Keys, and positions in lists.
  std::string_view text;
  // For the value of a bulky key, in place of the text: where it lies between its quotes,
  // or between the brackets of a list that holds no other.
  int64_t offset = -1;
  int64_t size = 0;
};

// Visits each string value in order, until `visit` fails. NaN and Infinity may stand as numbers.
// Apart from white space and the values of `bulky` keys, the document has at most kMaxHeaderBytes.
Status WalkJson(ByteSource& file, std::span<const std::string_view> bulky, Spool& spool,
                absl::FunctionRef<Status(const JsonText&)> visit);

}  // namespace precision
