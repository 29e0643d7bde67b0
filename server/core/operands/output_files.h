// The files of one output, opened and listed.
#pragma once

#include <vector>

#include "server/core/engine/thread_pool.h"
#include "server/core/operands/input_files.h"
#include "server/core/operands/matching.h"

namespace precision {

// The const members are safe from any thread if at_rest().
class OutputFiles {
 public:
  // `output` is a position in the request.
  // It is kept, as a path may be opened again, from any thread.
  using Opener = std::function<StatusOr<OpenedFile>(int output, int input)>;

  // Of the output at `index`, with its further parts. `request` must outlive this.
  OutputFiles(const v1::CheckRequest& request, int index);

  // Reads nothing yet.
  Status Open(const Opener& open);
  int64_t bytes() const;
  bool at_rest() const;

  // Lists and matches the tensors. With a pool, the files are listed side by side.
  Status List(const v1::Selection& selection, const ListingTools& tools, ThreadPool* pool);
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

  StatusOr<DeclaredTensors> Tensors(const Match& match, const JoinRule& join) const;
  // Whether the actual and the golden are one tensor of one file.
  bool SameTensor(const Match& match) const;

  // The dtype that the actual was computed in, if its dump says; else null.
  const Dtype* computed_as() const { return files_[kActual].computed_as(); }

  // Fails if a file has changed, which explains whatever else went wrong in reading it.
  Status Verify() const;

 private:
  OutputFiles() = default;

  void RankMatches();

  int index_ = 0;
  std::vector<InputFiles> files_;
  Matches matches_;
  std::vector<int> order_;
  std::vector<int> ranks_;
  bool ordered_ = true;
};

}  // namespace precision
