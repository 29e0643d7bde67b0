#pragma once

#include <string>
#include <string_view>

namespace precision {

// `markup` with each phrase of a right-to-left script isolated. A browser would otherwise take two
// such names and what stands between them for one phrase, and swap them. `markup` is valid UTF-8,
// and has < and > only around its tags.
std::string WithPhrasesIsolated(std::string_view markup);

}  // namespace precision
