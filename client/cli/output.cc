#include "client/cli/output.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver_util.h>
#include <unistd.h>

#include <cstdio>
#include <memory>
#include <utility>

#include "server/core/base/escape.h"
#include "server/core/base/text.h"

namespace precision {
namespace {

namespace pb = google::protobuf;

constexpr auto kFirstDraw = std::chrono::milliseconds(250);
constexpr auto kRedraw = std::chrono::milliseconds(100);
constexpr int64_t kBarWidth = 40;

bool IsTerminal(int fd) {
  const char* const kind = std::getenv("TERM");
  return isatty(fd) == 1 && (kind == nullptr || std::string_view(kind) != "dumb");
}

void Write(std::string_view text, FILE* to) { std::fwrite(text.data(), 1, text.size(), to); }

}  // namespace

ExitStatus ExitStatusOf(const Status& status) {
  return status.ok() ? kPassed : IsBadInput(status) ? kBadInput : kNoAnswer;
}

void Print(std::string_view text) { Write(text, stdout); }

ExitStatus Complain(const Status& status) {
  std::fflush(stdout);
  Write(fmt::format("precision: {}{}\n",
                    IsBadInput(status) ? "" : "no answer: ", Printable(Message(status))),
        stderr);
  return ExitStatusOf(status);
}

bool UseColour() {
  const char* const refusal = std::getenv("NO_COLOR");
  return IsTerminal(STDOUT_FILENO) && (refusal == nullptr || *refusal == '\0');
}

std::string ToJson(const pb::Message& message) {
  std::string binary;
  {
    pb::io::StringOutputStream sink(&binary);
    pb::io::CodedOutputStream stream(&sink);
    stream.SetSerializationDeterministic(true);
    message.SerializeToCodedStream(&stream);
  }
  const std::unique_ptr<pb::util::TypeResolver> resolver(
      pb::util::NewTypeResolverForDescriptorPool("types", pb::DescriptorPool::generated_pool()));
  pb::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.preserve_proto_field_names = true;
  std::string json;
  const std::string type = fmt::format("types/{}", message.GetTypeName());
  const auto status = pb::util::BinaryToJsonString(resolver.get(), type, binary, &json, options);
  // Only a message that breaks the API's rules gets here, and main reports it as no answer.
  if (!status.ok()) throw std::runtime_error(status.ToString());
  return json;
}

std::string JsonList(std::string_view name, const std::vector<std::string>& items) {
  return JsonLists({{name, items}});
}

std::string JsonLists(std::initializer_list<NamedItems> lists) {
  std::vector<std::string> members;
  for (const auto& [name, items] : lists)
    members.push_back(fmt::format("\"{}\": [{}]", name, Join(items, ",")));
  return "{" + Join(members) + "}\n";
}

ProgressBar::ProgressBar()
    : enabled_(IsTerminal(STDERR_FILENO)),
      next_draw_(std::chrono::steady_clock::now() + kFirstDraw) {}

void ProgressBar::Show(int64_t done, int64_t total) {
  const auto now = std::chrono::steady_clock::now();
  if (!enabled_ || total <= 0 || now < next_draw_) return;
  next_draw_ = now + kRedraw;
  drawn_ = true;
  Write(fmt::format("\r[{:<{}}] {:3}%", std::string(kBarWidth * done / total, '='), kBarWidth,
                    100 * done / total),
        stderr);
}

void ProgressBar::Clear() {
  if (std::exchange(drawn_, false)) Write("\r\x1b[K", stderr);
}

}  // namespace precision
