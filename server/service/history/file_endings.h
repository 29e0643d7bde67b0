// The migration of the outputs that were stored under their files' whole names.
#pragma once

#include "server/service/database/database.h"

namespace precision {

// Releases 1 and 2 called a folder's output "lse.npy", and later ones call it "lse". This renames
// its series, and gives its reports an outline with the new name. Their bodies stay as they are.
//
// A name that a later release was given outright, as the key of a dict, is left alone. It reads
// every report once, locks one series or report at a time, and can be repeated.
Status DropFileEndings(Database& database);

}  // namespace precision
