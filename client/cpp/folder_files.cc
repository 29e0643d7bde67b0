#include "client/cpp/folder_files.h"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <utility>
#include <vector>

#include "server/core/base/escape.h"
#include "server/core/base/text.h"

namespace precision {
namespace {

namespace fs = std::filesystem;

class JoinedFiles final : public ByteSource {
 public:
  JoinedFiles(std::string path, const v1::Folder& folder)
      : path_(std::move(path)), folder_(folder) {
    for (const v1::Folder::File& file : folder.files())
      starts_.push_back(starts_.back() + file.size());
  }

  int64_t size() const override { return starts_.back(); }

  StatusOr<const uint8_t*> View(int64_t offset, int64_t size, uint8_t* scratch) const override {
    for (int64_t done = 0; done < size;) {
      const auto index =
          static_cast<int>(std::ranges::upper_bound(starts_, offset + done) - starts_.begin() - 1);
      const int64_t here = std::min(size - done, starts_[index + 1] - offset - done);
      RETURN_IF_ERROR(Within(ValidUtf8(folder_.files(index).name()),
                             Read(index, offset + done - starts_[index], here, scratch + done)));
      done += here;
    }
    return scratch;
  }

 private:
  Status Read(int index, int64_t offset, int64_t size, uint8_t* out) const {
    const v1::Folder::File& file = folder_.files(index);
    if (index != open_index_) {
      ASSIGN_OR_RETURN(const OpenedFile opened, OpenFile(path_ + "/" + file.name()));
      if (opened.bytes->size() != file.size())
        return absl::AbortedError("the file changed while it was read");
      open_ = opened.bytes;
      open_index_ = index;
    }
    RETURN_IF_ERROR(open_->View(offset, size, out).status());
    return offset + size == file.size() ? open_->Verify() : OkStatus();
  }

  const std::string path_;
  const v1::Folder folder_;
  std::vector<int64_t> starts_ = {0};
  mutable int open_index_ = -1;
  mutable SourcePtr open_;
};

}  // namespace

bool IsFolder(const std::string& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

StatusOr<v1::Folder> ListFiles(const std::string& path) {
  v1::Folder folder;
  std::error_code error;
  const std::string root = fs::path(path) / "";
  fs::recursive_directory_iterator entry(root, fs::directory_options::follow_directory_symlink,
                                         error);
  for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    if (entry->path().filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
      continue;
    }
    std::error_code kind_error;
    if (entry->is_directory(kind_error)) continue;
    if (kind_error == std::errc::too_many_symbolic_link_levels)
      return FileError(kind_error.value());
    v1::Folder::File& file = *folder.add_files();
    file.set_name(entry->path().native().substr(root.size()));
    // What has no size fails when it is opened, or reads as empty.
    const auto size = entry->file_size(kind_error);
    file.set_size(kind_error ? 0 : static_cast<int64_t>(size));
  }
  if (error) return FileError(error.value());
  // What lists the other files goes before them.
  std::sort(folder.mutable_files()->pointer_begin(), folder.mutable_files()->pointer_end(),
            [](const auto* one, const auto* other) {
              const bool lists = one->name().ends_with(".json");
              return lists != other->name().ends_with(".json")
                         ? lists
                         : NaturalLess(one->name(), other->name());
            });
  return folder;
}

SourcePtr JoinFiles(const std::string& path, const v1::Folder& folder) {
  return std::make_shared<JoinedFiles>(path, folder);
}

}  // namespace precision
