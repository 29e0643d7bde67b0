// Cuts a file of numbers into its words, as np.savetxt, printf and spreadsheets write them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "server/core/base/text_file.h"
#include "server/core/tensor/byte_source.h"

namespace precision {

inline constexpr int64_t kTextPieceBytes = 64 << 10;

// It reads in constant memory. Only remarks, and rows and columns with nothing in them, are left
// out. Where a cell is empty, or a comma can be read in two ways, the error names the line.
class Words {
 public:
  // `head` is the file's first piece.
  Words(SourcePtr file, std::string_view head);

  // Empty at the end. A decimal mark is always a point. It is valid until the next call.
  StatusOr<std::string_view> Next();

  int64_t line() const { return line_; }

 private:
  struct Cells {
    int64_t line = 0;
    int64_t words = 0;
    int64_t separators = 0;
  };

  Status Refill();
  bool Continues(char c) const;
  bool StartsRemark(char next) const;
  Status Pass(char c);
  Status EndLine();
  Status TakeWord();
  Status NoteMarks();

  SourcePtr file_;
  TextEncoding encoding_;
  bool decimal_commas_;
  int64_t read_;
  std::string piece_;
  size_t at_ = 0;
  std::string word_;
  int64_t line_ = 1;
  char previous_ = 0;  // The last character that was no part of a word.
  bool quoted_ = false;
  bool in_remark_ = false;

  // Since the last word: what has come, and whether that word had a point.
  std::string gap_;
  bool had_point_ = false;
  Cells cells_;
  Cells cells_above_;
  int64_t empty_line_ = 0;  // One with an empty cell, which is an error if a word follows it.

  // Of the whole file so far.
  std::string separators_;     // The kinds that part the words of a line.
  int64_t doubtful_line_ = 0;  // The first with a comma that may be inside a number.
  bool has_decimal_point_ = false;
  bool has_decimal_comma_ = false;
};

}  // namespace precision
