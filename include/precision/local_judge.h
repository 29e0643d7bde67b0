#pragma once

#include <memory>
#include <string>

#include "precision/case.h"

namespace precision {

// Runs the server's engine in this process.
class LocalJudge final : public Judge {
 public:
  // 0 threads means one per CPU. They start with the first large check.
  explicit LocalJudge(int threads = 0);
  ~LocalJudge() override;

  absl::StatusOr<v1::CheckReport> Check(const Case& what,
                                        const Progress& progress = {}) const override;
  v1::Capabilities GetCapabilities() const;

  // Applies a policy file to later checks, as precisiond's --policy does. Not safe during a check.
  absl::Status LoadPolicy(const std::string& path);
  // Promises that later reports are only for ReportText. Among many outputs, one that passes with
  // nothing to note then keeps just its summary, which is quicker. Not safe during a check.
  void OnlyForText();

 private:
  struct Engine;
  std::unique_ptr<Engine> engine_;
};

}  // namespace precision
