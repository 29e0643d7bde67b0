// The file of one input of an output, or the files of its parts.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/core/operands/operands.h"
#include "server/core/tensor/file_source.h"

namespace precision {

class FencedSource;

// What listing a file needs. All of it must outlive the files.
struct ListingTools {
  const std::function<StatusOr<OpenedFile>(const std::string& path)>& open_path;
  Spool& spool;
  std::string_view actual_dtype;  // As it was declared.
  // Whether the repeated runs of a name are to be joined. Empty if none are.
  std::function<bool(const std::string& name)> joins = {};
};

// The const members are safe from any thread if at_rest().
class InputFiles {
 public:
  explicit InputFiles(int input) : input_(input) {}

  // `declared` must outlive this. `label` names the part, if there are several.
  void Add(const v1::Tensor& declared, std::string label);
  // Reads nothing yet. `open` is given the number of a part.
  Status Open(const std::function<StatusOr<OpenedFile>(int part)>& open);
  Status List(const ListingTools& tools);
  // The files of a folder that `entry` stands for, opened, or else `entry` alone. They are yet to
  // be listed.
  StatusOr<InputFiles> Unfold(const Entry& entry) const;

  int input() const { return input_; }
  const std::string& context() const { return files_[0].context; }
  int64_t bytes() const;
  bool at_rest() const;
  // Once it is listed.
  Entries& entries() { return gathered_.empty() ? files_[0].entries : gathered_; }
  bool ordered() const { return files_[0].ordered; }
  // Whether it is a dump's file with only metadata in it.
  bool holds_nothing() const;
  const Dtype* computed_as() const { return files_[0].computed_as; }
  // Whether both are, or have among their parts, one file.
  bool SharesFile(const InputFiles& other) const;

  // `needed` has the entry for each step, or null. Advance then lets streamed bytes go that only
  // earlier steps needed.
  void PlanSteps(std::span<const Entry* const> needed);
  void Advance(size_t step);

  // What is declared is meant for the tensors, and so not for `incidental` numbers beside them.
  StatusOr<DeclaredTensor> Tensor(const Entry& entry, bool incidental, const JoinRule& join) const;

  // Fails if a file has changed, which explains whatever else went wrong in reading it.
  Status Verify() const;

 private:
  struct File {
    const v1::Tensor* declared;
    std::string label;
    std::string origin;
    std::string context;
    std::shared_ptr<FencedSource> bytes = {};
    std::string id = {};
    std::string_view format = {};
    Entries entries = {};
    bool ordered = false;
    bool is_folder = false;
    bool passes = false;
    // These two are an Entry's.
    std::string_view payload = {};
    const Dtype* computed_as = nullptr;
    // By step: the least offset that it or a later one needs.
    std::vector<int64_t> needed_from = {};
  };

  Status ListFile(File& file, const ListingTools& tools) const;
  static Status ListMembers(File& file, const ListingTools& tools);
  Status SplitPasses();
  StatusOr<File> Member(const File& file, const Entry& entry, const std::string& label,
                        size_t siblings) const;
  StatusOr<DeclaredTensor> Whole(const File& file, const Entry& entry, bool incidental) const;

  int input_;
  bool outermost_ = true;
  std::vector<File> files_;   // One for each part.
  std::vector<File> folder_;  // The one whose passes those are, if any.
  Entries gathered_;          // If any entry has parts.
};

}  // namespace precision
