#include "client/cli/completion.h"

#include <fmt/format.h>

#include "precision/local_judge.h"
#include "server/core/base/text.h"

namespace precision {
namespace {

// Anything that it does not know, the shell completes as a file name.
constexpr const char* kScript = R"script({}_precision() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} command="" choices="" i
  for ((i = 1; i < COMP_CWORD; i++)); do
    case "${{command:+$command }}${{COMP_WORDS[i]}}" in
      {}) command="${{command:+$command }}${{COMP_WORDS[i]}}" ;;
    esac
  done
  case "${{COMP_WORDS[COMP_CWORD - 1]}}" in
{}    *) case "$command" in
{}    esac
    case $word in
      -*) ;;
      *) choices=$(printf '%s\n' $choices | grep -v '^-') ;;
    esac ;;
  esac
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}}
complete -o default -F _precision precision
)script";

template <typename Rows>
std::vector<std::string> NamesOf(const Rows& rows) {
  std::vector<std::string> names;
  for (const auto& row : rows) names.push_back(row.name());
  return names;
}

std::string Arm(const std::string& pattern, const std::vector<std::string>& choices) {
  return fmt::format("    {}) choices=\"{}\" ;;\n", pattern, Join(choices, " "));
}

}  // namespace

std::string CompletionScript(const std::string& shell, const Vocabulary& vocabulary) {
  const v1::Capabilities known = LocalJudge().GetCapabilities();
  const std::string values = Arm("--standard | standards", NamesOf(known.standards())) +
                             Arm("--*dtype | --judge-as", NamesOf(known.dtypes())) +
                             Arm("--format", NamesOf(known.formats())) +
                             Arm("--op-type", {known.op_types().begin(), known.op_types().end()}) +
                             Arm("--verdict", {"pass", "fail", "error"}) +
                             Arm("--state", {"failing", "inconclusive", "passed"}) +
                             Arm("completion", {"bash", "zsh"});
  std::vector<std::string> commands;
  std::string words;
  for (const auto& [command, choices] : vocabulary) {
    commands.push_back("\"" + command + "\"");
    words += Arm(commands.back(), choices);
  }
  return fmt::format(fmt::runtime(kScript),
                     shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "",
                     Join(commands, " | "), values, words);
}

}  // namespace precision
