// The files of one output, opened and listed.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/check/matching.h"
#include "server/core/check/operands.h"
#include "server/core/tensor/file_source.h"

namespace precision {

class FencedSource;

// The const members are safe from any thread if at_rest().
class OutputFiles {
 public:
  using Opener = absl::FunctionRef<StatusOr<OpenedFile>(int input)>;

  // `output` must outlive this.
  explicit OutputFiles(const v1::Output& output);

  // Reads nothing yet.
  Status Open(Opener open);
  int64_t bytes() const;
  bool at_rest() const;

  // Lists and matches the tensors. `spool` must outlive this.
  Status List(Spool& spool);
  const Matches& matches() const { return matches_; }
  // The numbers of the matches, in the order that the golden's file holds them.
  const std::vector<int>& order() const { return order_; }

  // Says that order()[step] is next, so that streamed bytes which only earlier ones needed can go.
  void Advance(size_t step);

  StatusOr<DeclaredTensors> Tensors(const Match& match) const;
  // Whether the actual and the golden are one tensor of one file.
  bool SameTensor(const Match& match) const;

  // Fails if a file has changed, which explains whatever else went wrong in reading it.
  Status Verify() const;

 private:
  struct File {
    int input = 0;
    std::string origin;
    std::string context;
    std::shared_ptr<FencedSource> bytes = {};
    std::string id = {};
    std::string_view format = {};
    Entries entries = {};
    std::vector<int64_t> needed_from =
        {};  // By step: the least offset of that match and the later ones.
  };

  Status ListFile(File& file, Spool& spool) const;

  const v1::Output& output_;
  std::vector<File> files_;
  Matches matches_;
  std::vector<int> order_;
};

}  // namespace precision
