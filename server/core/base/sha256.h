#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace precision {

class Sha256 {
 public:
  Sha256();
  void Add(std::string_view bytes);
  // 64 lowercase hexadecimal digits. Nothing may be added afterwards.
  std::string Finish();

  static std::string Of(std::string_view bytes);

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace precision
