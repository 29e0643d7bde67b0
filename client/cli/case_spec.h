// One case as flags or a manifest's line give it, before any file is looked at.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "precision/case.h"
#include "server/core/base/status.h"
#include "server/core/tensor/shape.h"

namespace precision {

struct CaseSpec {
  // By the names in CaseFields(), and "actual" and "golden".
  std::map<std::string, std::string> fields;
  std::map<std::string, std::string> params;
  std::map<std::string, std::string> labels;
  // By the names in CaseLists().
  std::map<std::string, std::vector<std::string>> lists;
  // The kernel's input files, and the folder from which they are named. Empty is the working one.
  std::vector<std::string> input_files;
  std::string input_folder;
  // By the pattern of an output's name: standard, op-type, judge-as and parameters.
  std::vector<std::pair<std::string, std::map<std::string, std::string>>> criteria;

  std::optional<std::string> Find(const std::string& name) const;
  // Empty if it is not there.
  std::string Get(const std::string& name) const { return Find(name).value_or(""); }
};

// Each is a flag of `precision check`, and a key in a manifest.
struct CaseField {
  std::string name;
  std::string_view group;
  std::string_view type;
  std::string description;
};
std::span<const CaseField> CaseFields();
// Those that may be repeated.
std::span<const CaseField> CaseLists();

// Takes "4,8", "4x8", "[4, 8]" or "(4, 8)"; no extents make a scalar.
StatusOr<Dims> ParseShape(std::string_view text);

v1::Subject SubjectOf(const CaseSpec& spec);

// A file as the spec declares it. `prefix`, such as "golden-", picks the dtype and shape fields.
StatusOr<TensorRef> DeclaredFile(const CaseSpec& spec, const std::string& path,
                                 const std::string& prefix);

// Expands ranks and folders. A file that is missing is left for the judge to report.
StatusOr<Case> BuildCase(const CaseSpec& spec);

}  // namespace precision
