#include "client/cli/kept_place.h"

#include <algorithm>

namespace precision {

namespace fs = std::filesystem;

StatusOr<fs::path> MakePlace(const fs::path& folder, const std::string& name) {
  const fs::path relative = name;
  // The system would end a name at its first NUL.
  if (!relative.has_filename() || relative.is_absolute() || name.find('\0') != std::string::npos ||
      std::count(relative.begin(), relative.end(), fs::path("..")) > 0)
    return Invalid("a kept file is named outside its folder");
  std::error_code error;
  fs::path place = folder;
  for (const fs::path& part : relative) {
    if (fs::is_symlink(place, error))
      return Invalid("{}: it is a link, which may lead outside the folder", place.string());
    fs::create_directories(place, error);
    if (error) return Within(place.string(), FileError(error.value()));
    place /= part;
  }
  // It may be a link, or share its bytes with a file elsewhere.
  fs::remove(place, error);
  if (error) return Within(place.string(), FileError(error.value()));
  return place;
}

}  // namespace precision
