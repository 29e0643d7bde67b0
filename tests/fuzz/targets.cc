#include "tests/fuzz/targets.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "client/cli/manifest.h"
#include "server/core/base/text.h"
#include "server/core/check/checker.h"
#include "server/core/formats/npy.h"
#include "server/core/tensor/inputs.h"
#include "server/service/access/tokens.h"
#include "tests/support/streams.h"
#include "tests/support/zip.h"

namespace precision::test {
namespace {

void Require(bool holds, std::string_view what) {
  if (holds) return;
  fmt::print(stderr, "broken property: {}\n", what);
  std::abort();
}

StatusOr<v1::CheckReport> Run(const v1::CheckRequest& request, const NextMessage& next = {},
                              int64_t memory = 1 << 20) {
  ThreadPool pool(1);
  SpoolSpace space({.max_check_buffer_bytes = memory});
  auto report =
      Checker(pool, space, {}, {.max_outputs = 64, .max_tensor_bytes = 1 << 18}).Run(request, next);
  Require(space.memory_in_use() + space.disk_in_use() == 0, "a check gives its room back");
  return report;
}

bool FuzzTensor(const v1::Tensor& file) {
  const StatusOr<v1::CheckReport> report = Run(Request("exact", {file, file}));
  if (!report.ok()) {
    Require(IsBadInput(report.status()),
            "a damaged file is bad input: " + Message(report.status()));
    return false;
  }
  Require(report->verdict() == v1::VERDICT_PASS, "a file equals itself");
  Require(v1::CheckReport().ParseFromString(report->SerializeAsString()),
          "a report can be read back");
  return true;
}

bool FuzzFormat(std::string_view format, std::string_view bytes) {
  v1::Tensor file;
  file.set_format(std::string(format));
  file.set_data(std::string(bytes));
  if (format == "text" || format == "trtexec") file.set_dtype("complex64");
  return FuzzTensor(file);
}

// The bytes are a dump's list of tensors, or else the names of the files, one a line.
bool FuzzFolder(bool is_dump, std::string_view bytes) {
  v1::Tensor folder;
  const auto add = [&](std::string_view name, std::string_view content) {
    v1::Folder::File& file = *folder.mutable_folder()->add_files();
    file.set_name(std::string(name));
    file.set_size(std::ssize(content));
    folder.mutable_data()->append(content);
  };
  if (is_dump) add("dump.json", bytes);
  for (const std::string_view name : Split(is_dump ? "dump_tensor_data/y.npy" : bytes, '\n'))
    add(name, name.ends_with('d') ? "" : NpyHeader(DtypeNamed("int8"), {}) + "x");
  return FuzzTensor(folder);
}

// The first bytes shape a sound stream, and each three after them spoil one of its messages.
bool FuzzStream(std::string_view bytes) {
  const auto take = [&bytes]() -> int {
    const uint8_t byte = bytes.empty() ? 0 : bytes[0];
    bytes.remove_prefix(bytes.empty() ? 0 : 1);
    return byte;
  };
  Random random(take());
  const Numbers golden = Normal(random, 1 + take());
  v1::CheckRequest request =
      Request("", {Inline("float16", Perturbed(random, golden, 5e-4)), Inline("float32", golden)});
  if (take() % 2 != 0) *request.add_outputs() = request.outputs(0);
  const auto order = static_cast<Order>(take() % 3);
  Messages messages = AsStream(request, order, 8 + take(), random);
  const int64_t memory = int64_t{1} << take() % 12;
  while (!bytes.empty() && messages.size() > 1) {
    const auto at = messages.begin() + 1 + take() % (std::ssize(messages) - 1);
    const int how = take() % 9;
    const int number = take() - 2;
    if (how == 0) at->mutable_chunk()->set_output(number);
    if (how == 1) at->mutable_chunk()->set_role(static_cast<v1::Role>(number));
    if (how == 2) at->mutable_chunk()->set_offset(at->chunk().offset() + number);
    if (how == 3) at->mutable_chunk()->mutable_data()->resize(number + 2);
    if (how == 4) *at = messages[0];
    if (how == 5) at->Clear();
    if (how == 6) std::swap(*at, messages.back());
    if (how == 7) messages.erase(at);
    if (how == 8) messages.push_back(v1::CheckStreamRequest(*at));
  }

  // The model: put the bytes back into the request, if they are all there and in order.
  v1::CheckRequest sent = messages[0].header();
  std::map<std::pair<int, int>, std::string> received;
  bool sound = true;
  for (const v1::CheckStreamRequest& message : std::span(messages).subspan(1)) {
    const v1::Chunk& chunk = message.chunk();
    std::string& so_far = received[{chunk.output(), chunk.role() - 1}];
    sound = sound && message.has_chunk() && chunk.offset() == std::ssize(so_far);
    so_far += chunk.data();
  }
  for (int output = 0; output < sent.outputs_size(); ++output) {
    for (const int role : {kActual, kGolden}) {
      v1::Tensor& tensor = MutableTensorOf(*sent.mutable_outputs(output), role);
      sound = sound && std::ssize(received[{output, role}]) == tensor.streamed_bytes();
      tensor.set_data(received[{output, role}]);
    }
  }
  sound = sound && std::ssize(received) == int64_t{2} * sent.outputs_size();

  const StatusOr<v1::CheckReport> report = Run(messages[0].header(), Replay(messages), memory);
  Require(sound ? report.ok() : absl::IsInvalidArgument(report.status()),
          "only a sound stream is judged");
  for (int i = 0; sound && i < sent.outputs_size(); ++i) {
    Require(report->results(i).DebugString() == Run(sent)->results(i).DebugString(),
            "a stream is judged as its bytes are");
  }
  return sound;
}

}  // namespace

bool Fuzz(std::string_view target, std::string_view bytes) {
  if (target == "stream") return FuzzStream(bytes);
  if (target == "msprobe" || target == "folder") return FuzzFolder(target == "msprobe", bytes);
  if (target == "policy") return Policy::Parse(bytes).ok();
  if (target == "tokens") {
    const StatusOr<Tokens> tokens = Tokens::Parse(bytes);
    Require(!tokens.ok() || !tokens->Check("", Permission::kAny).ok(), "no token lets nobody in");
    return tokens.ok();
  }
  if (target == "manifest") {
    const std::vector<ManifestLine> lines = ParseManifest(bytes, "folder", {});
    return std::ranges::any_of(lines, [](const ManifestLine& line) { return line.status.ok(); });
  }
  // In a real archive, the checksum would keep a changed pickle from its parser.
  if (target == "pickle") {
    const std::string storage(256, 1);
    return FuzzFormat(
        "torch",
        Zip({{"a/data.pkl", std::string(bytes)}, {"a/data/0", storage}, {"a/data/1", storage}}));
  }
  return FuzzFormat(target, bytes);
}

}  // namespace precision::test
