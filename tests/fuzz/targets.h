// What must hold for any bytes given to a parser, or any messages given to a stream. libFuzzer and
// a quick seeded test both drive these.
#pragma once

#include <string_view>

namespace precision::test {

// Aborts if a property is broken. `target` is a format's name, or one of pickle, msprobe, folder,
// manifest, policy, tokens and stream. Returns whether the input was accepted.
bool Fuzz(std::string_view target, std::string_view bytes);

}  // namespace precision::test
