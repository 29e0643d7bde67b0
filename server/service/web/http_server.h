// The HTTP port: listening, TLS and access. It knows nothing of what it serves.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>

#include "server/service/access/access.h"

namespace httplib {
class Server;
}

namespace precision {

using Query = std::map<std::string, std::string>;

struct Page {
  std::string body;
  int status = 200;
  std::string content_type = "text/html; charset=utf-8";
};

struct Visitor {
  Principal who;
  std::string host;  // The Host header: the name by which it reached this server.
};

class HttpServer {
 public:
  using Handler = std::function<Page(const Query&)>;
  using ReaderHandler = std::function<Page(const Visitor&, const Query&)>;

  // `access` must outlive the server.
  explicit HttpServer(const Access& access);
  // Stops, and waits for the requests in progress.
  ~HttpServer();

  // Routes are added before Start. Handlers run on several threads.
  void AddOpen(const std::string& path, Handler handler);
  void AddForReaders(const std::string& path, ReaderHandler handler);

  // Returns the address that it listens on, which tells a port that was given as 0.
  StatusOr<std::string> Start(const std::string& address);

 private:
  const Access& access_;
  std::unique_ptr<httplib::Server> server_;
  std::thread thread_;
};

}  // namespace precision
