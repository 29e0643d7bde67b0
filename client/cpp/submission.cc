#include "client/cpp/submission.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "client/cpp/folder_files.h"
#include "client/cpp/kept_inputs.h"
#include "client/cpp/outflow.h"
#include "client/cpp/request.h"
#include "client/cpp/uploads.h"
#include "server/core/base/escape.h"
#include "server/core/base/random_id.h"
#include "server/core/base/sha256.h"
#include "server/core/check/error_detail.h"
#include "server/core/check/limits.h"
#include "server/core/engine/thread_pool.h"
#include "server/core/operands/naming.h"
#include "server/core/tensor/file_source.h"
#include "server/core/tensor/inputs.h"
#include "server/core/tensor/shape.h"

namespace precision {
namespace {

// How often goldens that were evicted before their check are uploaded, before they go with it.
constexpr int kStoreRounds = 3;
constexpr int kUploadsAtOnce = 8;
// Each is an open file.
constexpr int kPartsAtOnce = 64;

// Files are open only while they are read, since a check may have thousands.
class Submission {
 public:
  Submission(const Client::Connection& connection, const Case& what, const Progress& progress)
      : connection_(connection),
        case_(what),
        progress_(progress),
        named_(Normalised(what)),
        header_(named_) {
    if (header_.request_id().empty()) header_.set_request_id(RandomId());
    for (int output = 0; output < header_.outputs_size(); ++output) {
      for (const int input : InputsOf(header_.outputs(output))) Declare(output, input);
    }
  }

  StatusOr<v1::CheckReport> Run() {
    ASSIGN_OR_RETURN(v1::CheckReport report, Judge());
    if (!connection_.options.keep_failures || report.verdict() == v1::VERDICT_PASS) return report;
    NoteUnkept(Keep(report), report);
    return report;
  }

 private:
  static void NoteUnkept(const Status& kept, v1::CheckReport& report) {
    if (!kept.ok()) report.add_notes("the tensors were not kept: " + ValidUtf8(Message(kept)));
  }

  StatusOr<v1::CheckReport> Judge() {
    if (header_.has_crash_log()) {
      v1::CheckRequest crash = header_;
      crash.clear_outputs();
      return connection_.Call(*connection_.checks, &v1::PrecisionService::Stub::Check, crash,
                              deadline_);
    }
    for (int round = 0; connection_.options.store_goldens && !doomed() && round < kStoreRounds;
         ++round) {
      RETURN_IF_ERROR(StoreGoldens());
      StatusOr<v1::CheckReport> report = Send();
      if (!absl::IsFailedPrecondition(report.status())) return report;
      stored_.clear();
      if (ReasonOf(report.status()) != v1::ErrorDetail::REASON_GOLDEN_EVICTED) break;
    }
    return Send();
  }

  Status Keep(v1::CheckReport& report) {
    if (std::ranges::count(report.results(), v1::VERDICT_FAIL, &v1::PrecisionResult::verdict) == 0)
      return OkStatus();
    v1::KeptTensors kept;
    kept.set_report_id(report.report_id());
    v1::CheckRequest& request = *kept.mutable_request() = header_;
    request.clear_outputs();
    request.clear_input_files();
    if (request.has_crash_log()) request.set_crash_log("");  // The report has it.
    if (Status stored = KeepOutputs(report, request); !stored.ok()) {
      if (!CannotStore(stored)) return stored;
      // The input files are of use without them.
      NoteUnkept(stored, report);
      request.clear_outputs();
    }
    RETURN_IF_ERROR(KeepInputFiles(connection_, deadline_, case_, request, report));
    if (request.outputs().empty() && request.input_files().empty()) return OkStatus();
    return connection_
        .Call(*connection_.history, &v1::HistoryService::Stub::KeepTensors, kept, deadline_)
        .status();
  }

  // Uploads the tensors of the outputs that failed, and adds those to `request`. A model's are all
  // needed to place its divergence, and a crash fails them all.
  Status KeepOutputs(const v1::CheckReport& report, v1::CheckRequest& request) {
    const bool lone = HasLoneOutput(header_);
    const bool crashed = header_.has_crash_log();
    for (int first = 0, end = 0; first < header_.outputs_size(); first = end) {
      end = EndOfParts(header_, first);
      const std::string name = OutputName(header_, first);
      const auto failed = [&](const v1::PrecisionResult& result) {
        return result.verdict() == v1::VERDICT_FAIL &&
               (report.has_curve() || lone || crashed || result.output() == name ||
                result.output().starts_with(name + "/"));
      };
      const v1::Output& output = header_.outputs(first);
      const bool lacks_some = crashed
                                  ? output.golden().has_unavailable()
                                  : output.actual().has_absent() || !CheckAvailable(output).ok();
      if (lacks_some || !IsGiven(output.golden()) || std::ranges::none_of(report.results(), failed))
        continue;
      for (int index = first; index < end; ++index) {
        v1::Output& copy = *request.add_outputs() = header_.outputs(index);
        if (!lone) copy.set_name(name);
        for (const int input : InputsOf(copy))
          RETURN_IF_ERROR(Store(index, input, MutableTensorOf(copy, input)));
      }
    }
    return OkStatus();
  }

  // Makes `tensor` name the stored bytes.
  Status Store(int output, int input, v1::Tensor& tensor) {
    if (tensor.has_path()) tensor.set_origin(tensor.path());
    if (!tensor.has_path() && !tensor.has_streamed_bytes()) return OkStatus();
    ASSIGN_OR_RETURN(const SourcePtr source, Open(output, input));
    ASSIGN_OR_RETURN(*tensor.mutable_sha256(),
                     StoreFile(connection_, deadline_, source->size(),
                               [&](TakeChunk take) { return Read(output, input, take); }));
    return OkStatus();
  }

  // Whether a tensor could not be read, and that ends the check.
  bool doomed() const { return !fault_.ok() && (!header_.keep_going() || !IsBadInput(fault_)); }

  v1::Tensor& Declared(int output, int input) {
    return MutableTensorOf(*header_.mutable_outputs(output), input);
  }

  void Declare(int output, int input) {
    v1::Tensor& tensor = Declared(output, input);
    if (header_.has_crash_log() && input == kActual &&
        (IsGiven(tensor) || !Continues(header_, output)))
      tensor.set_unavailable("the kernel crashed");
    if (!tensor.has_path()) return;
    const std::string path = tensor.path();
    // A path that is not UTF-8 cannot be put in a message, so that file's bytes go instead.
    if (connection_.options.server_paths && ValidUtf8(path) == path) return;
    tensor.set_origin(ValidUtf8(path));
    if (tensor.has_folder())
      return tensor.set_streamed_bytes(JoinFiles(path, tensor.folder())->size());
    const StatusOr<OpenedFile> file = OpenFile(path);
    if (!Noting(output, input, file.status()).ok()) return;
    tensor.set_streamed_bytes(file->bytes->size());
    tensor.set_file_id(file->id);
  }

  // A fault in reading a tensor goes in the header, for the server to count.
  Status Noting(int output, int input, const Status& status) {
    if (status.ok()) return status;
    const Lock lock(noting_);
    Declared(output, input).set_unavailable(ValidUtf8(Message(status)));
    ++faults_;
    if (fault_.ok() || !IsBadInput(status)) fault_ = status;
    return status;
  }

  StatusOr<SourcePtr> Open(int output, int input) {
    const v1::Tensor& named = TensorOf(named_.outputs(output), input);
    if (!named.has_path()) return LentBytes(case_, output, input);
    if (named.has_folder()) return JoinFiles(named.path(), named.folder());
    ASSIGN_OR_RETURN(const OpenedFile file, OpenFile(named.path()));
    const v1::Tensor& declared = Declared(output, input);
    if (!declared.has_path() &&
        (file.bytes->size() != declared.streamed_bytes() || file.id != declared.file_id())) {
      return absl::AbortedError("the file changed while it was read");
    }
    return file.bytes;
  }

  // Calls `take` with each chunk of a tensor until it returns false.
  Status Read(int output, int input, TakeChunk take) {
    const StatusOr<SourcePtr> source = Open(output, input);
    return Noting(output, input, source.ok() ? ReadChunks(**source, take) : source.status());
  }

  // Fills in stored_, hashing each golden only once however often it is called.
  Status StoreGoldens() {
    std::map<std::string, std::vector<int>> outputs;
    v1::FindMissingGoldensRequest asked;
    for (int output = 0; output < header_.outputs_size(); ++output) {
      if (!Declared(output, kGolden).has_streamed_bytes()) continue;
      if (!digests_.contains(output)) {
        Sha256 hash;
        const auto in_time = [&] { return std::chrono::system_clock::now() < deadline_; };
        if (!Read(output, kGolden, [&](const std::string& chunk) {
               return hash.Add(chunk), in_time();
             }).ok())
          continue;
        if (!in_time())
          return absl::DeadlineExceededError("the deadline passed while the goldens were hashed");
        digests_[output] = hash.Finish();
      }
      outputs[*asked.add_digests() = digests_[output]].push_back(output);
    }
    const auto missing = connection_.Call(
        *connection_.goldens, &v1::GoldenService::Stub::FindMissingGoldens, asked, deadline_);
    if (CannotStore(missing.status())) return OkStatus();
    RETURN_IF_ERROR(missing.status());
    std::vector<std::string> wanted;
    for (const std::string& digest :
         std::set(missing->digests().begin(), missing->digests().end())) {
      if (outputs.contains(digest)) wanted.push_back(digest);
    }
    // Each upload waits a round trip or two, so several go at once.
    std::vector<Status> uploaded(wanted.size());
    std::atomic<bool> outage = false;
    ThreadPool pool(kUploadsAtOnce);
    SideBySide(pool, std::ssize(wanted), [&](int64_t i) {
      if (outage) return;
      uploaded[i] = connection_.Retry(deadline_, [&](auto& context) {
        const int output = outputs.at(wanted[i])[0];
        return Upload(connection_, context, wanted[i], Declared(output, kGolden).streamed_bytes(),
                      [&](TakeChunk take) { return Read(output, kGolden, take); });
      });
      if (!uploaded[i].ok() && !CannotStore(uploaded[i])) outage = true;
    });
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (!CannotStore(uploaded[i])) RETURN_IF_ERROR(uploaded[i]);
      if (!uploaded[i].ok()) outputs.erase(wanted[i]);
    }
    for (const auto& [digest, users] : outputs) stored_.insert(users.begin(), users.end());
    return OkStatus();
  }

  v1::CheckRequest Header() const {
    v1::CheckRequest header = header_;
    for (const int output : stored_) {
      v1::Tensor& golden = *header.mutable_outputs(output)->mutable_golden();
      if (golden.has_streamed_bytes()) golden.set_sha256(digests_.at(output));
    }
    return header;
  }

  // Sends the tensors of the outputs from `first` to `end` side by side, each at its own pace, so
  // that the server need not hold any of them. Returns false if the stream has ended or a file
  // could not be read.
  bool WriteOutputs(const v1::CheckRequest& header, int first, int end,
                    Outflow<v1::CheckStreamRequest>& stream) {
    struct Sent {
      int index;
      int input;
      SourcePtr source;
    };
    std::vector<Sent> tensors;
    int64_t largest = 0;
    for (int index = first; index < end; ++index) {
      for (const int input : InputsOf(header.outputs(index))) {
        if (!TensorOf(header.outputs(index), input).has_streamed_bytes()) continue;
        const StatusOr<SourcePtr> source = Open(index, input);
        if (!Noting(index, input, source.status()).ok()) return false;
        tensors.push_back({index, input, *source});
        largest = std::max(largest, (*source)->size());
      }
    }
    // A mask or scales may be needed whole before anything can be compared.
    for (auto& [index, input, source] : tensors) {
      if (input < kOperands || source->size() > largest / 8) continue;
      const SourcePtr small = std::move(source);
      for (int64_t round = 0, all = DivideUp(small->size(), kChunkBytes); round < all; ++round) {
        if (!WriteShare(*small, index, input, round, all, stream)) return false;
      }
    }
    const int64_t rounds = DivideUp(largest, kChunkBytes);
    for (int64_t round = 0; round < rounds; ++round) {
      for (const auto& [index, input, source] : tensors) {
        if (source != nullptr && !WriteShare(*source, index, input, round, rounds, stream))
          return false;
      }
    }
    return true;
  }

  bool WriteShare(ByteSource& source, int index, int input, int64_t round, int64_t rounds,
                  Outflow<v1::CheckStreamRequest>& stream) {
    const auto boundary = [&](int64_t number) {
      return static_cast<int64_t>(static_cast<__int128>(source.size()) * number / rounds);
    };
    const int64_t begin = boundary(round);
    const int64_t end = boundary(round + 1);
    if (begin == end) return true;
    v1::Chunk& chunk = *messages_[input].mutable_chunk();
    chunk.set_output(index);
    chunk.set_role(RoleOf(input));
    chunk.set_offset(begin);
    Status read = ReadInto(source, begin, end - begin, *chunk.mutable_data());
    // With its last bytes the server could judge, so this is the last chance to take them back.
    if (end == source.size()) read.Update(source.Verify());
    if (!Noting(index, input, read).ok() || !stream.Write(messages_[input])) return false;
    if (progress_) progress_(sent_ += end - begin, total_);
    return true;
  }

  Status Stream(grpc::ClientContext& context, const v1::CheckRequest& header,
                v1::CheckReport& report) {
    sent_ = 0;
    const int faults = faults_;
    Outflow<v1::CheckStreamRequest> stream(
        connection_, context, [&] { return connection_.checks->CheckStream(&context, &report); });
    v1::CheckStreamRequest first;
    *first.mutable_header() = header;
    bool open = stream.Write(first);
    for (int i = 0, end = 0; open && i < header.outputs_size(); i = end) {
      end = std::min(EndOfParts(header, i), i + kPartsAtOnce);
      open = WriteOutputs(header, i, end, stream);
    }
    if (faults_ > faults) context.TryCancel();
    const grpc::Status status = stream.Finish();
    return faults_ > faults ? absl::AbortedError("a tensor could not be read")
                            : StatusOfCall(context, status);
  }

  // A tensor that fails in the middle of the stream is declared unavailable in another.
  StatusOr<v1::CheckReport> Send() {
    while (true) {
      const v1::CheckRequest header = Header();
      bool streamed = false;
      total_ = 0;
      for (const v1::Output& output : header.outputs()) {
        for (const int input : InputsOf(output)) {
          streamed = streamed || TensorOf(output, input).has_streamed_bytes();
          total_ += TensorOf(output, input).streamed_bytes();
        }
      }
      // A fault of this machine, such as a lack of descriptors, is not the kernel's error.
      if (!fault_.ok() && !IsBadInput(fault_)) return fault_;
      if (doomed() || !streamed)
        return connection_.Call(*connection_.checks, &v1::PrecisionService::Stub::Check, header,
                                deadline_);
      const int faults = faults_;
      v1::CheckReport report;
      const Status status = connection_.Retry(
          deadline_, [&](auto& context) { return Stream(context, header, report); });
      if (faults_ > faults) continue;
      RETURN_IF_ERROR(status);
      return report;
    }
  }

  const Client::Connection& connection_;
  const Case& case_;
  const Progress& progress_;
  const Client::Connection::Deadline deadline_ = connection_.NewDeadline();
  const v1::CheckRequest named_;  // With the paths of the files.
  v1::CheckRequest header_;
  Status fault_;  // The gravest that was met in reading a tensor.
  int faults_ = 0;
  Mutex noting_;                        // For uploads that run side by side.
  std::map<int, std::string> digests_;  // Of the goldens, by output.
  std::set<int> stored_;                // The outputs whose goldens the server has.
  // One per input, so that each buffer keeps its size.
  std::array<v1::CheckStreamRequest, kInputs> messages_;
  int64_t sent_ = 0;
  int64_t total_ = 0;
};

}  // namespace

StatusOr<v1::CheckReport> Submit(const Client::Connection& connection, const Case& what,
                                 const Progress& progress) {
  return Submission(connection, what, progress).Run();
}

}  // namespace precision
