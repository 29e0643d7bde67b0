#pragma once

#include <map>
#include <string>
#include <vector>

namespace precision {

// The subcommands and flags that may follow each command, such as "" or "drift accept".
using Vocabulary = std::map<std::string, std::vector<std::string>>;

// `shell` is bash or zsh.
std::string CompletionScript(const std::string& shell, const Vocabulary& vocabulary);

}  // namespace precision
