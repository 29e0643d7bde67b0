#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace precision::test {

// An archive of stored members with no checksums.
inline std::string Zip(const std::map<std::string, std::string>& members) {
  const auto number = [](uint64_t value, size_t size) {
    return std::string(reinterpret_cast<const char*>(&value), size);
  };
  std::string archive;
  std::string directory;
  for (const auto& [name, bytes] : members) {
    const std::string fields = number(20, 2) + std::string(12, '\0') + number(bytes.size(), 4) +
                               number(bytes.size(), 4) + number(name.size(), 4);
    directory.append("PK\x01\x02")
        .append(2, '\0')
        .append(fields)
        .append(10, '\0')
        .append(number(archive.size(), 4))
        .append(name);
    archive.append("PK\x03\x04").append(fields).append(name).append(bytes);
  }
  return archive + directory + "PK\x05\x06" + number(0, 4) + number(members.size(), 2) +
         number(members.size(), 2) + number(directory.size(), 4) + number(archive.size(), 6);
}

}  // namespace precision::test
