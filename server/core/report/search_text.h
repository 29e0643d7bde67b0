// The words in which every view shows a search. Text is not yet escaped.
#pragma once

#include <string>

#include "precision/v1/precision.pb.h"

namespace precision {

// "passed", "failed", "inconclusive", "bad input", "aborted" or "unfinished".
std::string OutcomeWord(v1::Search::Outcome outcome);

// One line: its first finding that is not known, why it has no verdict, or how far it went.
std::string SearchHeadline(const v1::Search& search);

// "142 trials, 40 shapes, up to 4194304 elements". Empty if no trial passed.
std::string ReachText(const v1::Search::Coverage& coverage);

// "an error of 0.4% in any row would have failed". Empty if that was not measured.
std::string SharpnessText(const v1::Search::Coverage& coverage);

}  // namespace precision
