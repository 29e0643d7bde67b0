// precision: its flags, and which command they select.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <csignal>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/cli/commands.h"
#include "client/cli/completion.h"
#include "precision/version.h"
#include "server/core/base/descriptor.h"
#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/process.h"
#include "server/core/base/text.h"
#include "server/core/base/text_file.h"
#include "server/core/tensor/mapping.h"

namespace precision {
namespace {

void AddFields(CLI::App& command, CaseSpec& spec,
               std::initializer_list<std::string_view> only = {}) {
  for (const CaseField& field : CaseFields()) {
    if (only.size() > 0 && std::ranges::count(only, field.name) == 0) continue;
    const std::string name(field.name);
    command
        .add_option_function<std::string>(
            "--" + name, [&spec, name](const std::string& text) { spec.fields[name] = text; },
            std::string(field.description))
        ->type_name(std::string(field.type))
        ->group(std::string(field.group));
  }
}

CLI::Option* AddPairs(CLI::App& command, const std::string& flag,
                      std::map<std::string, std::string>& pairs, const std::string& description) {
  const auto take = [flag, &pairs](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const size_t mark = text.find('=');
      if (mark == std::string::npos)
        throw CLI::ValidationError(flag, "\"" + text + "\" is not NAME=VALUE");
      pairs[std::string(Trim(text.substr(0, mark)))] = text.substr(mark + 1);
    }
  };
  return command.add_option_function<std::vector<std::string>>(flag, take, description)
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false)
      ->take_all();
}

void AddOutputCriteria(CLI::App& command, CaseSpec& spec) {
  const auto take = [&spec](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const size_t colon = text.rfind(':');
      auto& settings =
          spec.criteria.emplace_back(text.substr(0, colon), std::map<std::string, std::string>())
              .second;
      for (const std::string_view setting : Split(std::string_view(text).substr(colon + 1), ',')) {
        const size_t mark = setting.find('=');
        if (colon == std::string::npos || mark == std::string::npos)
          throw CLI::ValidationError("--criteria", "\"" + text + "\" is not OUTPUT:NAME=VALUE,...");
        settings[std::string(Trim(setting.substr(0, mark)))] = setting.substr(mark + 1);
      }
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--criteria", take, "For the outputs that match, as in lse:standard=allclose,atol=1e-3")
      ->type_name("OUTPUT:NAME=VALUE,...")
      ->allow_extra_args(false)
      ->take_all()
      ->group("Criteria");
}

void Collect(const CLI::App& command, const std::string& path, Vocabulary& vocabulary) {
  std::vector<std::string>& words = vocabulary[path];
  for (const CLI::Option* const option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) words.push_back("--" + name);
  }
  for (const CLI::App* const below :
       command.get_subcommands([](const CLI::App* /*any*/) { return true; })) {
    words.push_back(below->get_name());
    Collect(*below, (path.empty() ? "" : path + " ") + below->get_name(), vocabulary);
  }
}

class Program {
 public:
  explicit Program(std::string_view first_word) {
    app_.set_version_flag("--version", "precision " + std::string(kVersion));
    app_.footer("Exit status: 0 passed, 1 failed, 2 bad input, 3 the service could not answer.");
    app_.require_subcommand(1);
    // A later flag overrides an earlier one, as scripts that append to a command expect.
    app_.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    AddCheck();
    // Declaring the other commands takes longer than a small check.
    if (first_word == "check") return;
    // Only for the help and the completion: Run hands over before anything is parsed.
    Command(app_, "search", "Search for an input that a kernel gets wrong; needs Python",
            [] { return Complain(Invalid("search must be the first word")); });
    AddFileCommands();
    AddHistory();
    AddDrift();
    AddGate();
    CLI::App& completion =
        Command(app_, "completion", "Print a script for the shell to source", [this] {
          Vocabulary vocabulary;
          Collect(app_, "", vocabulary);
          Print(CompletionScript(argument_, vocabulary));
          return kPassed;
        });
    completion.add_option("SHELL", argument_)->required()->check(CLI::IsMember({"bash", "zsh"}));
  }

  ExitStatus Run(int argc, char** argv) {
    if (argc > 1 && std::string_view(argv[1]) == "search")
      return SearchCommand({argv + 2, argv + argc});
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() != 0) return Complain(Invalid("{} (see --help)", error.what()));
      app_.exit(error);
      return kPassed;
    }
    const Status ready = FinishServerOptions();
    return ready.ok() ? action_() : Complain(ready);
  }

 private:
  CLI::App& Command(CLI::App& parent, const std::string& name, const std::string& description,
                    std::function<ExitStatus()> action) {
    CLI::App& command = *parent.add_subcommand(name, description)->require_subcommand(0, 1);
    command.preparse_callback(
        [this, action = std::move(action)](size_t /*words*/) { action_ = action; });
    return command;
  }

  void AddServer(CLI::App& command) {
    command.add_flag("--json", json_, "Print JSON");
    const auto add = [&](const char* flag, std::string& value, const char* type,
                         const char* variable, const char* description) {
      // A default, rather than CLI11's envname, so that a flag on a parent command wins too.
      if (const char* const set = std::getenv(variable)) value = set;
      command.add_option(flag, value, fmt::format("{} [${}]", description, variable))
          ->type_name(type)
          ->group("Server");
    };
    add("--server", server_.address, "HOST:PORT", "PRECISION_SERVER", "The precisiond to use");
    add("--token-file", token_file_, "FILE", "PRECISION_CLIENT_TOKEN_FILE",
        "Holds the token; or put it in $PRECISION_TOKEN");
    add("--tls-ca", server_.tls_ca, "FILE", "PRECISION_TLS_CA",
        "Use TLS, and trust this authority");
    add("--tls-cert", server_.tls_cert, "FILE", "PRECISION_CLIENT_CERT",
        "Use TLS, with this client certificate");
    add("--tls-key", server_.tls_key, "FILE", "PRECISION_CLIENT_KEY", "The certificate's key");
    if (const char* const set = std::getenv("PRECISION_TLS"))
      server_.tls = ParseNumber(set).value_or(*set != '\0' ? 1 : 0) != 0;
    command
        .add_flag("--tls", server_.tls,
                  "Use TLS, and trust the system's authorities [$PRECISION_TLS]")
        ->group("Server");
    command.add_option("--timeout", timeout_, "For one call with its retries")
        ->type_name("SECONDS")
        ->check(CLI::Range(0.001, 1e8).description(""))
        ->capture_default_str()
        ->group("Server");
    command
        .add_option("--retries", server_.retries,
                    "How often to retry a server that is busy or down")
        ->type_name("N")
        ->check(CLI::Range(0, 1'000'000).description(""))
        ->capture_default_str()
        ->group("Server");
  }

  Status FinishServerOptions() {
    server_.timeout = std::chrono::milliseconds(std::llround(timeout_ * 1000));
    if (const char* const token = std::getenv("PRECISION_TOKEN")) server_.token = Trim(token);
    if (token_file_.empty()) return OkStatus();
    ASSIGN_OR_RETURN(const std::string content, ReadWholeFile(token_file_));
    server_.token = Trim(DecodeTextFile(content));
    return OkStatus();
  }

  std::string ServerFlags() const {
    std::string flags = "--server " + ShellWord(server_.address) + (server_.tls ? " --tls" : "");
    for (const auto& [flag, file] : {std::pair("tls-ca", server_.tls_ca),
                                     {"tls-cert", server_.tls_cert},
                                     {"tls-key", server_.tls_key},
                                     {"token-file", token_file_}}) {
      if (!file.empty()) flags += fmt::format(" --{}={}", flag, ShellWord(file));
    }
    return flags;
  }

  void AddCheck() {
    CLI::App& check = Command(app_, "check", "Judge an output against its golden", [this] {
      CaseSpec& spec = check_.spec;
      if (check_.manifest.empty() && !spec.Find("golden")) {
        if (!spec.Find("crashed"))
          return Complain(Invalid("check needs ACTUAL and GOLDEN, or --manifest, or --crashed"));
        // The log stands in place of the actual, so a lone path is the golden.
        if (const auto lone = spec.fields.extract("actual")) spec.fields["golden"] = lone.mapped();
      }
      check_.json = json_;
      return CheckCommand(check_, server_);
    });
    const auto path = [&](const char* name, const char* description) {
      return check
          .add_option_function<std::string>(
              name,
              [this, field = Lowercase(name)](const std::string& text) {
                check_.spec.fields[field] = text;
              },
              description)
          ->type_name("")
          ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
    };
    CLI::Option* const actual = path("ACTUAL", "The file, or folder, under test");
    path("GOLDEN", "Its reference");
    check
        .add_option("--manifest", check_.manifest,
                    "Run the cases in this JSON Lines file; other flags are their defaults")
        ->type_name("FILE")
        ->excludes(actual);
    check.add_option("--jobs", check_.jobs, "Cases of a manifest at one time")
        ->type_name("N")
        ->check(CLI::Range(1, 1024).description(""))
        ->capture_default_str();
    check
        .add_option("--threads", check_.threads,
                    "Threads that compare, without a server; 0 is one per CPU")
        ->type_name("N")
        ->check(CLI::Range(0, 4096).description(""));
    check.add_option("--junit", check_.junit, "Also write JUnit XML")->type_name("FILE");
    check.add_option("--html", check_.html, "Also write a self-contained page")->type_name("FILE");
    check
        .add_flag("--verdict-only", check_.verdict_only,
                  "Leave the figures out of a pass with no warning, without a server")
        ->excludes("--junit", "--html");
    AddFields(check, check_.spec);
    for (const CaseField& field : CaseLists()) {
      const std::string name(field.name);
      check.add_option("--" + name, check_.spec.lists[name], std::string(field.description))
          ->type_name(std::string(field.type))
          ->allow_extra_args(false)
          ->take_all()
          ->group(std::string(field.group));
    }
    AddPairs(check, "--set", check_.spec.params,
             "A parameter of the standard: a number, true, false or 2^-8")
        ->group("Criteria");
    AddOutputCriteria(check, check_.spec);
    check.add_option("--policy", check_.policy, "Apply a server's policy file, without a server")
        ->type_name("FILE")
        ->group("Criteria");
    AddPairs(check, "--label", check_.spec.labels, "Anything else to keep with the report")
        ->group("Subject");
    AddServer(check);
    check
        .add_flag("--server-paths", server_.server_paths,
                  "Send only the paths, for the server to read")
        ->group("Server");
    check
        .add_flag("--store-goldens", server_.store_goldens,
                  "Upload a golden only if the server lacks it")
        ->group("Server");
    check
        .add_flag("--keep-failures", server_.keep_failures,
                  "Leave the tensors of a failed check there, for 'precision fetch'")
        ->group("Server");
    check
        .add_option("--input", check_.spec.input_files,
                    "A file or folder that the kernel read, to keep with them; may be repeated")
        ->type_name("FILE")
        ->allow_extra_args(false)
        ->take_all()
        ->check([](const std::string& file) { return file.empty() ? "it is empty" : ""; })
        ->group("Server");
  }

  void AddFileCommands() {
    CLI::App& inspect = Command(app_, "inspect", "List the tensors in a file",
                                [this] { return InspectCommand(argument_, check_.spec, json_); });
    inspect.add_option("FILE", argument_)
        ->required()
        ->type_name("")
        ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
    inspect.add_flag("--json", json_, "Print JSON");
    AddFields(inspect, check_.spec, {"dtype", "shape", "format", "key"});

    CLI::App& standards =
        Command(app_, "standards", "List the standards with their parameters and defaults",
                [this] { return StandardsCommand(argument_, server_, json_); });
    standards.add_option("NAME", argument_, "Only this one")->type_name("");
    AddServer(standards);

    CLI::App& generate = Command(app_, "generate", "Write seeded test input",
                                 [this] { return GenerateCommand(generate_); });
    generate.add_option("FILE", generate_.path)
        ->required()
        ->type_name("")
        ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
    generate
        .add_option("--dtype", generate_.dtype,
                    "Integers are uniform in [-100, 100); floats are normal, float16 times 0.1")
        ->required()
        ->type_name("DTYPE");
    generate.add_option("--shape", generate_.shape)->required()->type_name("4,8");
    generate.add_option("--seed", generate_.seed)->type_name("N")->capture_default_str();
    generate
        .add_option("--format", generate_.format, "By default npy if FILE ends in .npy, else raw")
        ->check(CLI::IsMember({"raw", "npy"}));
  }

  CLI::App& Query(CLI::App& parent, const std::string& name, const std::string& description,
                  HistoryCommand run) {
    return Gate(parent, name, description,
                [run](const Client& client, const HistoryQuery& query) -> StatusOr<bool> {
                  RETURN_IF_ERROR(run(client, query));
                  return true;
                });
  }

  CLI::App& Gate(CLI::App& parent, const std::string& name, const std::string& description,
                 const std::function<std::remove_pointer_t<GateCommand>>& run) {
    CLI::App& command = Command(parent, name, description, [this, run] {
      query_.json = json_;
      query_.server_flags = ServerFlags();
      const StatusOr<std::unique_ptr<Client>> client = Client::Create(server_);
      const StatusOr<bool> passes = client.ok() ? run(**client, query_) : client.status();
      return !passes.ok() ? Complain(passes.status()) : *passes ? kPassed : kFailed;
    });
    AddServer(command);
    return command;
  }

  void AddSeriesFilter(CLI::App& command) {
    AddFields(command, query_.subject, {"project", "branch", "op", "device", "case"});
  }

  void AddHistory() {
    CLI::App& history =
        Query(app_, "history", "List stored reports, newest first", ListReportsCommand);
    AddFields(history, query_.subject,
              {"project", "branch", "op", "device", "case", "build", "run-id", "request-id"});
    history
        .add_option("--verdict", query_.verdicts,
                    "Only these; repeat it, or separate them with commas")
        ->check(CLI::IsMember({"pass", "fail", "error"}))
        ->delimiter(',')
        ->allow_extra_args(false)
        ->take_all();
    history
        .add_option("--since", query_.since, "A date or time in UTC, or an age such as 12h or 7d")
        ->type_name("TIME");
    history.add_option("--until", query_.until, "Likewise")->type_name("TIME");
    history.add_option("--limit", query_.limit, "At most this many; 0 is all")
        ->type_name("N")
        ->check(CLI::Range(0, INT32_MAX).description(""))
        ->capture_default_str();
    CLI::App& show = Query(history, "show", "Print one report", ShowReportCommand);
    show.add_option("REPORT_ID", query_.id)->required()->type_name("");
    show.add_option("--html", query_.html, "Also write a self-contained page")->type_name("FILE");
    Query(history, "run", "Sum up the checks of one run", ShowRunCommand)
        .add_option("RUN_ID", query_.id)
        ->required()
        ->type_name("");
    CLI::App& series =
        Query(history, "series", "List the series, or print one build by build", SeriesCommand);
    series.add_option("SERIES_ID", query_.id)->type_name("");
    AddSeriesFilter(series);
    CLI::App& kernels =
        Query(history, "kernels", "List the kernels that were searched, with their open findings",
              KernelsCommand);
    AddSeriesFilter(kernels);
    kernels
        .add_option("--state", query_.states, "Only these; repeat it, or separate them with commas")
        ->check(CLI::IsMember({"failing", "inconclusive", "passed"}))
        ->delimiter(',')
        ->allow_extra_args(false)
        ->take_all();
  }

  void AddDrift() {
    CLI::App& drift = Gate(
        app_, "drift", "List the regressions, and the series whose error has risen", DriftCommand);
    drift.add_flag("--exit-code", query_.exit_code, "Exit with 1 while a drift is open");
    CLI::App& accept = Query(drift, "accept",
                             "Make the level that is shown the norm, in every series that matches",
                             AcceptDriftCommand);
    accept.add_option("--regression", query_.regression, "Only the series of this one")
        ->type_name("ID")
        ->check([](const std::string& id) { return id.empty() ? "it is empty" : ""; });
    accept
        .add_flag("--undo", query_.undo,
                  "Take back the latest acceptance among the series that match")
        ->excludes("--regression");
    accept
        .add_option("--acceptance", query_.acceptance, "With --undo: this one, and not the latest")
        ->type_name("ID")
        ->needs("--undo")
        ->check([](const std::string& id) { return id.empty() ? "it is empty" : ""; });
    for (CLI::App* const command : {&drift, &accept}) {
      AddSeriesFilter(*command);
      command->add_option("--series", query_.id, "Only this series")
          ->type_name("ID")
          ->group("Subject");
    }
  }

  void AddGate() {
    CLI::App& compare =
        Gate(app_, "compare", "Hold one set of reports against another; exit with 1 if it is worse",
             CompareCommand);
    compare.add_option("BASE", query_.base, "run=ID, build=REV, branch=NAME or device=NAME")
        ->required()
        ->type_name("");
    compare.add_option("HEAD", query_.head, "Likewise")->required()->type_name("");
    AddSeriesFilter(compare);
    compare
        .add_option("--since", query_.since, "A date or time in UTC, or an age such as 12h or 7d")
        ->type_name("TIME");
    compare.add_option("--until", query_.until, "Likewise")->type_name("TIME");
    compare.add_flag("--allow-missing", query_.allow_missing,
                     "Pass even if HEAD lacks some of BASE's outputs");
    compare
        .add_option("--min-ratio", query_.min_ratio,
                    "The least rise that is worse; by default the server's")
        ->type_name("X");
    compare
        .add_option("--skip", query_.skip,
                    "Leave out the ops, cases and outputs that match; may be repeated")
        ->type_name("PATTERN")
        ->allow_extra_args(false);
    compare.add_flag("--markdown", query_.markdown, "Print a comment for a pull request");

    AddSeriesFilter(Query(
        app_, "flaky", "List the cases that both passed and failed at one build, or keep turning",
        FlakyCommand));

    CLI::App& fetch = Query(app_, "fetch",
                            "Download a report's kept tensors and input files, and print the "
                            "command that repeats its check",
                            FetchCommand);
    fetch.add_option("REPORT_ID", query_.id)->required()->type_name("");
    fetch.add_option("--output", query_.folder, "The folder; by default report-REPORT_ID")
        ->type_name("DIR");
  }

  CLI::App app_{"Judges whether an accelerator kernel's output is numerically right.", "precision"};
  std::function<ExitStatus()> action_;
  ClientOptions server_;
  double timeout_ = std::chrono::duration<double>(server_.timeout).count();
  std::string token_file_;
  bool json_ = false;
  std::string argument_;
  CheckOptions check_;
  GenerateOptions generate_;
  HistoryQuery query_;
};

}  // namespace
}  // namespace precision

int main(int argc, char** argv) try {
  precision::TuneProcess(precision::Lifetime::kCommand);
  precision::AllowMapping();
  // On any thread, running out of memory must not look like a verdict.
  std::set_new_handler([] {
    std::fputs("precision: no answer: out of memory\n", stderr);
    std::_Exit(precision::kNoAnswer);
  });
  // A server that closes its socket is an outage to report.
  std::signal(SIGPIPE, SIG_IGN);
  // Newer releases of gRPC would log each failed attempt, whose cause our own message gives.
  setenv("GRPC_VERBOSITY", "ERROR", /*replace=*/0);
  const precision::ExitStatus exit = precision::Program(argc > 1 ? argv[1] : "").Run(argc, argv);
  if ((std::fflush(stdout) == 0 && std::ferror(stdout) == 0) || errno == EPIPE) return exit;
  return std::max(exit, precision::Complain(precision::Invalid("cannot write to standard output")));
} catch (const std::exception& error) {
  // Such as a thread that cannot start.
  return precision::Complain(absl::InternalError(error.what()));
}
