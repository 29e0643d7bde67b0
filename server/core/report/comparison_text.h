// A Comparison in words, for every view. Only the whole texts are escaped.

#pragma once

#include <string>
#include <vector>

#include "precision/v1/history.pb.h"

namespace precision {

struct ChangeList {
  std::string name;  // The field's.
  std::string heading;
  const google::protobuf::RepeatedPtrField<v1::Comparison::Change>& changes;
  int64_t count;  // With those that the reply left out.
};

// All of them, gravest first.
std::vector<ChangeList> ChangeLists(const v1::Comparison& comparison);
// "HEAD against BASE: 2 newly failing, 1 worse; outputs in both: 40".
std::string ComparisonLine(const v1::Comparison& comparison);
// The project, op, case, device and output that are set.
std::string ChangeName(const v1::Comparison::Change& change);
// For a finding, it has the condition.
std::string ChangeNote(const v1::Comparison::Change& change);

std::string ComparisonText(const v1::Comparison& comparison, bool colour);
// Short enough for a pull request's comment.
std::string ComparisonMarkdown(const v1::Comparison& comparison);

}  // namespace precision
