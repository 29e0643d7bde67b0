#include <string>
#include <string_view>

#include "precision/version.h"
#include "server/core/check/checker.h"
#include "server/core/formats/format.h"
#include "server/core/standards/standard.h"

namespace precision {

v1::Capabilities Checker::Capabilities() const {
  v1::Capabilities out;
  out.set_version(std::string(kVersion));
  out.set_simd_target(std::string(kernels::TargetName()));
  for (const Dtype& dtype : AllDtypes()) {
    v1::Capabilities::Dtype& row = *out.add_dtypes();
    row.set_name(std::string(dtype.name));
    row.set_bits(dtype.bits);
    for (const std::string_view alias : dtype.aliases) row.add_aliases(std::string(alias));
    if (dtype.acl >= 0) row.add_aliases(std::to_string(dtype.acl));
  }
  for (const Format& format : AllFormats()) {
    v1::Capabilities::Format& row = *out.add_formats();
    row.set_name(std::string(format.name));
    row.set_description(std::string(format.description));
  }
  for (const Standard& standard : AllStandards()) {
    v1::Capabilities::Standard& row = *out.add_standards();
    row.set_name(std::string(standard.name));
    row.set_description(std::string(standard.description));
    for (const Parameter& parameter : standard.parameters) {
      v1::Capabilities::Parameter& cell = *row.add_parameters();
      cell.set_name(std::string(parameter.name));
      cell.set_default_value(parameter.preset.Text());
      cell.set_description(std::string(parameter.description));
    }
  }
  for (const std::string& name : OpTypeNames()) out.add_op_types(name);
  out.mutable_limits()->insert({{"max_outputs", limits_.max_outputs},
                                {"max_tensor_bytes", limits_.max_tensor_bytes},
                                {"max_samples", limits_.max_samples},
                                {"max_label_bytes", limits_.max_label_bytes},
                                {"max_text_bytes", limits_.max_text_bytes},
                                {"max_buffer_bytes", space_.limits().max_buffer_bytes},
                                {"max_check_buffer_bytes", space_.limits().max_check_buffer_bytes},
                                {"max_spool_bytes", space_.limits().max_spool_bytes},
                                {"max_rank", kMaxRank},
                                {"max_header_bytes", kMaxHeaderBytes},
                                {"max_tensors_per_file", int64_t{kMaxTensorsPerFile}}});
  return out;
}

}  // namespace precision
