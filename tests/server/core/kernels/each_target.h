// Kernel tests need only GoogleTest and the kernels, so that they can be built for another CPU.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "server/core/kernels/kernels.h"

namespace precision::test {

// Derive a fixture, and instantiate it with PRECISION_ON_EACH_TARGET.
class EachTarget : public testing::TestWithParam<std::string_view> {
 protected:
  void SetUp() override {
    kernels::UseTarget(GetParam());
    ASSERT_EQ(kernels::TargetName(), GetParam());
  }
  void TearDown() override { kernels::UseTarget(kernels::RunnableTargets().front()); }
};

inline std::string TargetLabel(const testing::TestParamInfo<std::string_view>& info) {
  std::string label(info.param);
  std::erase(label, '-');
  return label;
}

#define PRECISION_ON_EACH_TARGET(fixture) \
  INSTANTIATE_TEST_SUITE_P(On, fixture, testing::ValuesIn(kernels::RunnableTargets()), TargetLabel)

}  // namespace precision::test
