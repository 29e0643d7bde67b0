// Counts and figures as a sentence has them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "server/core/base/numbers.h"

namespace precision {

// `predicate` starts with a plural verb, which becomes singular for a count of 1: "is off by 2".
std::string Agreeing(int64_t count, std::string_view predicate);

// "1 row has no good bits", from "row" and "have no good bits".
std::string Counted(int64_t count, std::string_view noun, std::string_view predicate);

// "1 of 8 rows is out of order", from "row" and "are out of order".
std::string CountedOf(int64_t count, int64_t total, std::string_view noun,
                      std::string_view predicate);

// Brief for an error, which gains nothing from being told apart from 1.
std::string BriefError(double error);

}  // namespace precision
