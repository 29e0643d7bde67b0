#pragma once

#include <string>
#include <utility>

#include "precision/v1/precision.pb.h"
#include "server/service/database/database.h"

namespace precision {

// The report that an entry of a comparison leads to.
struct Witness {
  static Witness Of(const v1::CheckReport& report, std::string summary) {
    const v1::Subject& subject = report.subject();
    return {report.report_id(), std::move(summary), subject.case_name(), subject.device(),
            ColumnText(subject.build())};
  }

  std::string report_id;
  std::string summary;
  std::string case_name;
  std::string device;
  std::string build;
};

}  // namespace precision
