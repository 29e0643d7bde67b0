// Searches and kernels as text for a terminal, in which users' text is escaped.
#pragma once

#include <string>

#include "precision/v1/history.pb.h"

namespace precision {

// The body of a report that is the record of a search.
std::string SearchText(const v1::CheckReport& report, bool colour);

// A kernel's state, its open findings, and how far its latest search went.
std::string KernelText(const v1::Kernel& kernel, bool colour);

}  // namespace precision
