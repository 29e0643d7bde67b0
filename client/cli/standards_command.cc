#include <memory>
#include <string>
#include <vector>

#include "client/cli/commands.h"
#include "precision/local_judge.h"
#include "server/core/base/escape.h"
#include "server/core/base/text.h"
#include "server/core/report/terminal.h"

namespace precision {
namespace {

StatusOr<v1::Capabilities> Fetch(const std::string& name, const ClientOptions& server) {
  v1::Capabilities capabilities;
  if (server.address.empty()) {
    capabilities = LocalJudge().GetCapabilities();
  } else {
    ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, Client::Create(server));
    ASSIGN_OR_RETURN(capabilities, client->GetCapabilities());
  }
  if (name.empty()) return capabilities;
  std::vector<std::string> names;
  for (const v1::Capabilities::Standard& standard : capabilities.standards()) {
    names.push_back(standard.name());
    if (standard.name() != Lowercase(name)) continue;
    v1::Capabilities one;
    *one.add_standards() = standard;
    *one.mutable_op_types() = capabilities.op_types();
    return one;
  }
  return Invalid("unknown standard \"{}\"; the standards are {}", name, Join(names));
}

}  // namespace

ExitStatus StandardsCommand(const std::string& name, const ClientOptions& server, bool json) {
  const StatusOr<v1::Capabilities> capabilities = Fetch(name, server);
  if (!capabilities.ok()) return Complain(capabilities.status());
  if (json) {
    Print(ToJson(*capabilities));
    return kPassed;
  }
  for (const v1::Capabilities::Standard& standard : capabilities->standards()) {
    Print(fmt::format("{}: {}\n", Paint(Printable(standard.name()), 39, UseColour()),
                      Printable(standard.description())));
    if (standard.name() == "op_type") {
      Print("  op types: " +
            Printable(Join({capabilities->op_types().begin(), capabilities->op_types().end()})) +
            "\n");
    }
    TextTable table({"parameter", "default", ""});
    for (const auto& parameter : standard.parameters()) {
      table.AddRow({parameter.name(),
                    parameter.default_value().empty() ? "-" : parameter.default_value(),
                    parameter.description()});
    }
    Print(table.Render("  ") + "\n");
  }
  return kPassed;
}

}  // namespace precision
