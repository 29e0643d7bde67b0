// find_package(precision) builds this, to see whether the libraries that it found fit ours.

#include <precision/client.h>
#include <precision/local_judge.h>

int main() {
  const bool remote = precision::Client::Create({}).ok();
  return remote && precision::LocalJudge().Check({}).ok() ? 0 : 1;
}
