#include "server/service/runtime/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <cmath>

#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"

namespace precision {
namespace {

constexpr size_t kMaxValueBytes = 2000;

bool IsPlain(char c) { return c > ' ' && c < 0x7F && c != '"' && c != '=' && c != '\\'; }

}  // namespace

Log::Log(bool json, Level least)
    : json_(json),
      least_(least),
      logger_(
          std::make_shared<spdlog::logger>("", std::make_shared<spdlog::sinks::stderr_sink_mt>())) {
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
}

}  // namespace precision
