#include "server/service/daemon/options.h"

#include <absl/strings/ascii.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "precision/version.h"
#include "server/core/base/text.h"

namespace precision {
namespace {

std::string Replace(std::string text, char from, char to) {
  std::ranges::replace(text, from, to);
  return text;
}

void AddBasics(CLI::App& app, ServerOptions& options) {
  app.add_option("--listen", options.listener.address, "The gRPC address; port 0 picks a free one")
      ->type_name("HOST:PORT");
  app.add_option("--http", options.http,
                 "The address of the dashboard, /metrics, /healthz and /readyz")
      ->type_name("HOST:PORT");
  app.add_option(
         "--data-root", options.data_roots,
         "A folder whose files may be checked by path; repeat it, or separate several with ':'")
      ->type_name("DIR")
      ->delimiter(':')
      ->default_str("");
  app.add_option("--project-root", options.project_roots,
                 "The same for the checks of some projects, and the only kind that a token with "
                 "projects may read")
      ->type_name("PROJECT=DIR")
      ->delimiter(':')
      ->default_str("");
  app.add_option("--threads", options.threads, "Threads that compare; 0 is one per CPU")
      ->check(CLI::Range(0, 4096).description(""));
  app.add_option("--policy", options.policy, "Central criteria, reread on SIGHUP")
      ->type_name("FILE");
  app.add_option("--metrics-branches", options.metrics_branches,
                 "The branches that pass rates and open findings count, as in main,release/*; by "
                 "default all. A check that names no branch always counts")
      ->type_name("PATTERN,...")
      ->delimiter(',')
      ->transform([](const std::string& pattern) {
        if (Trim(pattern).empty()) throw CLI::ValidationError("a pattern is empty");
        return std::string(Trim(pattern));
      })
      ->default_str("");
  app.add_option("--spool-dir", options.spool.folder,
                 "Where bytes wait that do not fit in memory; by default $TMPDIR, else /var/tmp")
      ->check(CLI::ExistingDirectory.description(""))
      ->type_name("DIR");
  app.add_option("--grace-seconds", options.grace_seconds,
                 "How long running checks may go on after SIGTERM")
      ->check(CLI::Range(0.0, 1e6).description(""));
  app.add_option_function<std::string>(
         "--log-format", [&](const std::string& name) { options.json_log = name == "json"; },
         "How to write the log")
      ->check(CLI::IsMember({"text", "json"}))
      ->default_str("text");
  const auto set_level = [&](const std::string& name) {
    options.log_level = name == "info"      ? Log::Level::kInfo
                        : name == "warning" ? Log::Level::kWarning
                                            : Log::Level::kError;
  };
  app.add_option_function<std::string>("--log-level", set_level, "The least that is logged")
      ->check(CLI::IsMember({"info", "warning", "error"}))
      ->default_str("info");
}

void AddState(CLI::App& app, ServerOptions& options) {
  app.option_defaults()->group("History and goldens");
  HistoryOptions& history = options.history;
  app.add_option("--state-dir", options.state_dir,
                 "Keep goldens, and an SQLite history, in this folder")
      ->type_name("DIR");
  app.add_option("--database", history.database, "Keep the history in PostgreSQL instead")
      ->type_name("postgresql://...");
  app.add_option("--store-timeout-seconds", history.store_timeout_seconds,
                 "How long a check waits for its report to be stored")
      ->check(CLI::Range(0.01, 3600.0).description(""));
  app.add_option("--retention-days", history.retention_days,
                 "Delete older reports; 0 keeps everything")
      ->check(CLI::Range(0.0, 36500.0).description(""));
  app.add_option("--drift-min-ratio", history.drift_min_ratio,
                 "The smallest rise in error that is a drift")
      ->check(CLI::Range(1.01, 1e6).description(""));
}

void AddAccess(CLI::App& app, AccessOptions& access) {
  app.option_defaults()->group("Access (the files are reread when they change)");
  app.add_option("--tls-cert", access.tls_cert, "The PEM certificate chain for both ports")
      ->type_name("FILE");
  app.add_option("--tls-key", access.tls_key, "Its PEM key")->type_name("FILE");
  app.add_option("--tls-client-ca", access.tls_client_ca,
                 "Require client certificates from these authorities")
      ->type_name("FILE");
  app.add_option(
         "--token-file", access.token_file,
         "Require a token; each line is 'read,submit TOKEN [PROJECT...]', with either role or both")
      ->type_name("FILE");
  app.add_flag("--insecure", access.insecure, "Listen beyond loopback without TLS and credentials");
}

void AddLimits(CLI::App& app, ServerOptions& options) {
  app.option_defaults()->group("Limits (sizes take a unit, as in 512MiB)");
  for (const Limit& limit : LimitsOf(options)) {
    CLI::Option* const option =
        app.add_option("--" + Replace(limit.name, '_', '-'), limit.value, limit.description);
    if (limit.name.ends_with("bytes")) option->transform(CLI::AsSizeValue(true).description(""));
    option->check(CLI::Range(limit.least, limit.most).description(""));
  }
}

// CLI11 ignores a variable whose value it refuses, which would quietly drop a limit or a database.
// So variables become flags before it sees them.
std::vector<std::string> WithEnvironment(const CLI::App& app, int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  for (const CLI::Option* const option : app.get_options()) {
    const std::string flag = option->get_name();
    const std::string variable =
        "PRECISION_" + absl::AsciiStrToUpper(Replace(flag.substr(2), '-', '_'));
    const char* const value = std::getenv(variable.c_str());
    const auto given = [&](const std::string& word) {
      return word == flag || word.starts_with(flag + "=");
    };
    if (value == nullptr || *value == '\0' || flag == "--help" || flag == "--version" ||
        std::ranges::any_of(words, given)) {
      continue;
    }
    words.insert(words.begin(), flag + "=" + value);
  }
  std::ranges::reverse(words);
  return words;
}

}  // namespace

std::vector<Limit> LimitsOf(ServerOptions& options) {
  return {
      {"max_checks", options.max_checks, "Checks and uploads at one time"},
      {"max_outputs", options.check.max_outputs, "Outputs per check"},
      {"max_tensor_bytes", options.check.max_tensor_bytes, "One tensor, after it is inflated"},
      {"max_message_bytes", options.listener.max_message_bytes, "One gRPC message", 2 << 20,
       INT32_MAX},
      {"stream_window_bytes", options.listener.stream_window_bytes,
       "How far a sender may run ahead on the network, in one stream", 64 << 10, 1 << 30},
      {"max_samples", options.check.max_samples, "Offending elements listed per rule", 10, 100'000},
      {"max_label_bytes", options.check.max_label_bytes, "Each name in a request", 64, 2048},
      {"max_text_bytes", options.check.max_text_bytes, "op_params, and all labels together", 1,
       1 << 20},
      {"max_memory_bytes", options.spool.max_memory_bytes,
       "All the memory that grows with requests", 64 << 20},
      {"max_buffer_bytes", options.spool.max_buffer_bytes,
       "Bytes waiting in memory, over all checks"},
      {"max_check_buffer_bytes", options.spool.max_check_buffer_bytes, "The same for one check"},
      {"max_spool_bytes", options.spool.max_spool_bytes, "Bytes waiting on disk, over all checks"},
      {"idle_seconds", options.stream.idle_seconds, "How long a stream may be silent or trickle", 1,
       1'000'000},
      {"min_stream_rate", options.stream.min_stream_rate,
       "Fewer bytes a second than this is a trickle"},
      {"max_connection_seconds", options.listener.max_connection_seconds,
       "Ask clients to reconnect after this long, so that they find new replicas; 0 is never", 0,
       1'000'000},
      {"max_golden_bytes", options.max_golden_bytes, "The stored goldens together"},
      {"max_journal_bytes", options.history.max_journal_bytes,
       "Reports that wait on disk for the database", 0},
      {"max_metric_samples", options.max_metric_samples, "About how many samples /metrics may have",
       1000},
      {"max_label_sets", options.max_label_sets,
       "Distinct sets of project, op and device in the metrics"},
  };
}

std::variant<ServerOptions, int> ParseOptions(int argc, char** argv) {
  ServerOptions options;
  CLI::App app("Judges whether accelerator kernels' outputs are numerically right.", "precisiond");
  app.footer(
      "Each flag also reads PRECISION_<FLAG> from the environment, as in PRECISION_STATE_DIR.");
  app.set_version_flag("--version", "precisiond " + std::string(kVersion));
  app.option_defaults()->always_capture_default();
  AddBasics(app, options);
  AddState(app, options);
  AddAccess(app, options.access);
  AddLimits(app, options);
  try {
    app.parse(WithEnvironment(app, argc, argv));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (constexpr int64_t kFarWindow = 16 << 20;
      app.count("--stream-window-bytes") == 0 &&
      options.max_checks <= options.spool.max_memory_bytes / 4 / kFarWindow) {
    options.listener.stream_window_bytes = kFarWindow;
  }
  return options;
}

}  // namespace precision
