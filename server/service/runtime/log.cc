#include "server/service/runtime/log.h"

#include <spdlog/async.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <cmath>

#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"

namespace precision {
namespace {

constexpr size_t kMaxValueBytes = 2000;
constexpr size_t kQueuedLines = 4096;

bool IsPlain(char c) { return c > ' ' && c < 0x7F && c != '"' && c != '=' && c != '\\'; }

}  // namespace

Log::Log(bool json, Level least)
    : json_(json),
      least_(least),
      queue_(std::make_shared<spdlog::details::thread_pool>(kQueuedLines, 1)),
      logger_(std::make_shared<spdlog::async_logger>(
          "", std::make_shared<spdlog::sinks::stderr_sink_mt>(), queue_,
          spdlog::async_overflow_policy::overrun_oldest)) {
  logger_->set_pattern(
      json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})" : "%Y-%m-%dT%H:%M:%S.%eZ %l %v",
      spdlog::pattern_time_type::utc);
}

void Log::Write(Level level, std::string_view event, const Fields& fields) const {
  if (level < least_) return;
  std::string line = json_ ? R"("event":)" + JsonString(event) : std::string(event);
  for (const Field& field : fields) {
    std::string value;
    if (const double* const number = std::get_if<double>(&field.value)) {
      value = std::isfinite(*number) || !json_ ? Brief(*number) : JsonString(Brief(*number));
    } else {
      const std::string_view text =
          std::get<std::string_view>(field.value).substr(0, kMaxValueBytes);
      if (text.empty()) continue;
      value = !json_ && std::ranges::all_of(text, IsPlain) ? std::string(text) : JsonString(text);
    }
    line.append(json_ ? ",\"" : " ").append(field.key).append(json_ ? "\":" : "=").append(value);
  }
  constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::info, spdlog::level::warn,
                                                   spdlog::level::err};
  logger_->log(kLevels[static_cast<int>(level)], spdlog::string_view_t(line));
  if (const size_t dropped = queue_->overrun_counter();
      dropped > dropped_ && queue_->queue_size() < kQueuedLines / 2) {
    Warn("the log was not read in time",
         {{"dropped_lines", static_cast<double>(dropped - dropped_.exchange(dropped))}});
  }
}

void Log::Flush() const {
  // Once the thread has taken this request, it has written all that came before.
  logger_->flush();
  for (int tries = 0; tries < 1000 && queue_->queue_size() > 0; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace precision
