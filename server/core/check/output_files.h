// The files of one output, opened and listed.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/check/matching.h"
#include "server/core/check/operands.h"
#include "server/core/engine/thread_pool.h"
#include "server/core/tensor/file_source.h"

namespace precision {

class FencedSource;

// The const members are safe from any thread if at_rest().
class OutputFiles {
 public:
  using Opener = absl::FunctionRef<StatusOr<OpenedFile>(int input)>;

  using PathOpener = std::function<StatusOr<OpenedFile>(const std::string& path)>;

  // `output` must outlive this.
  explicit OutputFiles(const v1::Output& output);

  // Reads nothing yet.
  Status Open(Opener open);
  int64_t bytes() const;
  bool at_rest() const;

  // Lists and matches the tensors. `spool` and `open_path` must outlive this. With a pool,
  // the files are listed side by side.
  Status List(const v1::Selection& selection, const PathOpener& open_path, Spool& spool,
              ThreadPool* pool);
  // Where a match stands in the order that the tensors ran, or else in that of their names.
  int Rank(int match) const { return ranks_[match]; }
  bool ordered() const { return ordered_; }

  // Whether a match has files of a folder, which hold tensors of their own.
  static bool IsFolded(const Match& match);
  // Opens those files, beside the match's other tensors. The result is yet to be listed.
  StatusOr<OutputFiles> Unfold(const Match& match) const;
  const Matches& matches() const { return matches_; }
  // The numbers of the matches, in the order that the golden's file holds them.
  const std::vector<int>& order() const { return order_; }

  // Says that order()[step] is next, so that streamed bytes which only earlier ones needed can go.
  void Advance(size_t step);

  StatusOr<DeclaredTensors> Tensors(const Match& match) const;
  // Whether the actual and the golden are one tensor of one file.
  bool SameTensor(const Match& match) const;

  // The dtype that the actual was computed in, if its dump says; else null.
  const Dtype* computed_as() const { return files_[kActual].computed_as; }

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
    bool ordered = false;
    bool is_folder = false;
    // These two are an Entry's.
    std::string_view payload = {};
    const Dtype* computed_as = nullptr;
    std::vector<int64_t> needed_from =
        {};  // By step: the least offset of that match and the later ones.
  };

  Status ListFile(File& file, const PathOpener& open_path, Spool& spool) const;
  Status ListMembers(File& file, const PathOpener& open_path, Spool& spool) const;
  void RankMatches();

  const v1::Output& output_;
  std::vector<File> files_;
  Matches matches_;
  std::vector<int> order_;
  std::vector<int> ranks_;
  bool ordered_ = true;
};

}  // namespace precision
