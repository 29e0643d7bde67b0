#include "server/core/formats/json_walk.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "server/core/formats/format.h"

namespace precision {
namespace {

using Json = nlohmann::json;

constexpr int64_t kChunkBytes = 1 << 20;
constexpr size_t kMaxDepth = 64;

// The document as strict JSON, with each bulky value emptied.
class Skeleton {
 public:
  explicit Skeleton(std::span<const std::string_view> bulky) : bulky_(bulky) {}

  std::string text;
  std::vector<std::pair<int64_t, int64_t>> places;  // Of the bulky values, in order.

  void Add(std::string_view chunk, int64_t offset) {
    for (size_t at = 0; at < chunk.size(); ++at) {
      if (state_ == State::kBulk) {
        at = chunk.find(closer_, at);
        if (at == std::string_view::npos) return;
        places.back().second = offset + static_cast<int64_t>(at) - places.back().first;
        text += '"';
        state_ = State::kOutside;
      } else if (state_ == State::kOutside) {
        Outside(chunk[at], offset + static_cast<int64_t>(at));
      } else {
        text += chunk[at];
        state_ = state_ == State::kEscaped ? State::kString
                 : chunk[at] == '\\'       ? State::kEscaped
                 : chunk[at] == '"'        ? State::kOutside
                                           : State::kString;
      }
    }
  }

 private:
  enum class State { kOutside, kString, kEscaped, kBulk };

  void Outside(char c, int64_t offset) {
    if (c == ' ' || c == '\n' || c == '\r' || c == '\t') return;
    if (c == '"' || c == '[') {
      const std::string_view last =
          std::string_view(text).substr(std::min(string_at_, text.size()));
      if (last.ends_with("\":") &&
          std::ranges::count(bulky_, last.substr(0, last.size() - 2)) > 0) {
        places.emplace_back(offset + 1, 0);
        state_ = State::kBulk;
        closer_ = c == '[' ? ']' : '"';
        c = '"';
      } else if (c == '"') {
        state_ = State::kString;
      }
      if (c == '"') string_at_ = text.size() + 1;
    }
    text += c;
    for (const std::string_view word : {"NaN", "Infinity"}) {
      if (c != word.back() || !text.ends_with(word)) continue;
      text.erase(text.end() - std::ssize(word), text.end());
      text += '0';
    }
  }

  std::span<const std::string_view> bulky_;
  State state_ = State::kOutside;
  char closer_ = 0;       // Of the bulky value.
  size_t string_at_ = 0;  // Where the last string starts.
};

class Walker final : public nlohmann::json_sax<Json> {
 public:
  Walker(const Skeleton& skeleton, std::span<const std::string_view> bulky,
         absl::FunctionRef<Status(const JsonText&)> visit)
      : places_(skeleton.places), bulky_(bulky), visit_(visit) {}

  Status status;

  bool string(string_t& text) override {
    Next();
    JsonText found{path_, text};
    if (text.empty() && !places_.empty() && !path_.empty() &&
        std::ranges::count(bulky_, path_.back()) > 0) {
      std::tie(found.offset, found.size) = places_.front();
      places_ = places_.subspan(1);
    }
    status = visit_(found);
    return status.ok();
  }
  bool key(string_t& text) override {
    path_.back() = text;
    return true;
  }
  bool start_object(size_t /*size*/) override { return Enter(-1); }
  bool start_array(size_t /*size*/) override { return Enter(0); }
  bool end_object() override { return Leave(); }
  bool end_array() override { return Leave(); }
  bool null() override { return Next(); }
  bool boolean(bool /*value*/) override { return Next(); }
  bool number_integer(number_integer_t /*value*/) override { return Next(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return Next(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return Next(); }
  bool binary(binary_t& /*value*/) override { return Next(); }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& /*cause*/) override {
    status = Invalid("it is not valid JSON, or it is cut short");
    return false;
  }

 private:
  bool Next() {
    if (!positions_.empty() && positions_.back() >= 0)
      path_.back() = std::to_string(positions_.back()++);
    return true;
  }
  bool Enter(int64_t position) {
    Next();
    path_.emplace_back();
    positions_.push_back(position);
    if (path_.size() > kMaxDepth) status = OverLimit("it is nested more than {} deep", kMaxDepth);
    return status.ok();
  }
  bool Leave() {
    path_.pop_back();
    positions_.pop_back();
    return true;
  }

  std::span<const std::pair<int64_t, int64_t>> places_;
  std::span<const std::string_view> bulky_;
  absl::FunctionRef<Status(const JsonText&)> visit_;
  std::vector<std::string> path_;
  std::vector<int64_t> positions_;  // Negative in an object.
};

}  // namespace

Status WalkJson(ByteSource& file, std::span<const std::string_view> bulky, Spool& spool,
                absl::FunctionRef<Status(const JsonText&)> visit) {
  Skeleton skeleton(bulky);
  for (int64_t offset = 0; offset < file.size(); offset += kChunkBytes) {
    ASSIGN_OR_RETURN(const std::string chunk,
                     file.Fetch(offset, std::min(kChunkBytes, file.size() - offset)));
    const int64_t before = std::ssize(skeleton.text);
    skeleton.Add(chunk, offset);
    if (std::ssize(skeleton.text) > kMaxHeaderBytes)
      return OverLimit("apart from its tensors, it is over {} bytes", kMaxHeaderBytes);
    RETURN_IF_ERROR(
        spool.memory().Claim(2 * std::max<int64_t>(std::ssize(skeleton.text) - before, 0)));
  }
  Walker walker(skeleton, bulky, visit);
  Json::sax_parse(skeleton.text, &walker);
  return walker.status;
}

}  // namespace precision
